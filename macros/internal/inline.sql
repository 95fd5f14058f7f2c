{# An inline macro's column as a unit with no mapping, named `name` or else after the column. #}
{% macro _inline_unit(d, place, column, name=none) %}
  {% do sqlcat._expect_text(place, 'column', column) %}
  {% set plain = sqlcat._whole_match('(?:\\w+[.])*(?:(\\w+)|"((?:[^"]|"")+)"|`([^`]+)`)', column | trim) %}
  {% if name is none and plain %}{% set name = (plain.groups() | select | first).replace('""', '"') %}{% endif %}
  {% do sqlcat._expect_text(place, 'name', name, 'text to start the names of the columns') %}
  {% set part = sqlcat._part(d, sqlcat._operand(column)) %}
  {% do return({'name': name, 'stem': sqlcat._stems([name])[name], 'parts': [part], 'text': part.text, 'pooled': false}) %}
{% endmacro %}

{% macro _inline_flags(kind, column, name, options) %}
  {% set d = sqlcat._language() %}
  {% set unit = sqlcat._inline_unit(d, kind, column, name) %}
  {% set encoder = dict(sqlcat._encoder(kind, kind, options), place=kind) %}
  {% set columns = sqlcat._named(kind, sqlcat._listed_flags(d, unit, encoder)) %}
  {% if not columns %}{% do sqlcat._fail(kind, '`drop` leaves none of the `categories`.') %}{% endif %}
  {% do return(sqlcat._aliased(d, columns) | join(',\n  ')) %}
{% endmacro %}

{# The rows, or their weight, in a window. #}
{% macro _window_rows(d, place, column, weight) %}
  {% set text = sqlcat._inline_unit(d, place, column, place).text %}
  {% do sqlcat._refuse_incremental(place, 'Make the model a table.') %}
  {% if weight is not none %}{% do sqlcat._expect_text(place, 'weight', weight) %}{% endif %}
  {% set rows = 'SUM(' ~ d.double.format(weight) ~ ')' if weight else 'COUNT(*)' %}
  {% do return({'own': rows ~ ' OVER (PARTITION BY ' ~ text ~ ')', 'all': rows ~ ' OVER ()'}) %}
{% endmacro %}
