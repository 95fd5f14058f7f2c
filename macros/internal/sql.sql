{# Writing SQL. `d` is the dialect with its formulas. Any piece may be an operand as it stands. #}

{% macro _language() %}
  {% set d = sqlcat.dialect() %}
  {% do return(dict(d, formulas=sqlcat._formulas(d), statistics=sqlcat._statistics(d))) %}
{% endmacro %}

{# dbt 2 has no `fullmatch` that gives a match, and spells the end of the text otherwise. #}
{% macro _whole_match(pattern, text) %}
  {% do return(modules.re.match('(?:' ~ pattern ~ ')(?![\\s\\S])', text)) %}
{% endmacro %}

{# Text and the names of holes, in turn. #}
{% macro _pieces(template) %}
  {% do return(modules.re.split('(?<![:\\w]):([a-z_]+)', template)) %}
{% endmacro %}

{# One pass, so that nothing in a user's label is taken for a hole. #}
{% macro _fill(template, holes) %}
  {% set pieces = [] %}
  {% for piece in sqlcat._pieces(template) %}
    {% do pieces.append(holes[piece] if loop.index is even else piece) %}
  {% endfor %}
  {% do return(pieces | join) %}
{% endmacro %}

{% macro _formula(d, formula) %}
  {% do return(sqlcat._fill(d.formulas[formula][1], kwargs)) %}
{% endmacro %}

{% macro _enclosed(style, pieces) %}
  {% set written = [] %}
  {% for piece in pieces %}
    {% do written.append(style.escapes.get(piece, piece) if loop.index is even else piece) %}
  {% endfor %}
  {% do return(style.open ~ written | join ~ style.close) %}
{% endmacro %}

{% macro _string(d, text) %}
  {% if text is none %}{% do return('NULL') %}{% endif %}
  {% set pieces = modules.re.split("(['\\\\\\n\\r\\x00]|[{](?=[{%#])|(?<=[$])[{])", text | string) %}
  {% set plain = pieces[1::2] | reject('eq', "'") | list == [] %}
  {% do return(sqlcat._enclosed(d.plain_string if plain else d.escaped_string, pieces)) %}
{% endmacro %}

{# A bare fraction is a DECIMAL on most engines. #}
{% macro _number(d, value) %}
  {% if value % 1 != 0 or value | abs >= 2 ** 63 %}
    {% do return(d.double.format("'" ~ value ~ "'")) %}
  {% endif %}
  {% do return(('({})' if value < 0 else '{}').format(value | int)) %}
{% endmacro %}

{# A lower-case name folds as if it had no quotes. #}
{% macro _identifier(d, name) %}
  {% set upper = d.folds_names == 'upper' and sqlcat._whole_match('[a-z_][a-z0-9_]*', name) %}
  {% set pieces = modules.re.split('(["`\\\\])', name | upper if upper else name) %}
  {% do return(sqlcat._enclosed(d.identifier, pieces)) %}
{% endmacro %}

{% macro _operand(sql) %}
  {% do return(sql if sqlcat._whole_match('[\\w.]+', sql) else '(' ~ sql ~ ')') %}
{% endmacro %}

{# TRUE where the condition holds. Elsewhere the query fails, with the problem and the subject. #}
{% macro _require(d, condition, problem, subject) %}
  {% set message = sqlcat._string(d, 'sqlcat: ' ~ problem ~ ' Found: ') %}
  {% do return(sqlcat._formula(d, 'require', condition=condition, message=message, subject=subject)) %}
{% endmacro %}

{% macro _checked(d, value, condition, problem, subject=none) %}
  {% set holds = sqlcat._require(d, condition, problem, subject or value) %}
  {% do return('CASE WHEN ' ~ holds ~ ' THEN ' ~ value ~ ' END') %}
{% endmacro %}

{# NULL equals NULL, in a form that every engine can join by hashing. #}
{% macro _same(a, b, filler="''") %}
  {% set template = 'COALESCE({0}, {2}) = COALESCE({1}, {2}) AND ({0} IS NULL) = ({1} IS NULL)' %}
  {% do return(template.format(a, b, filler)) %}
{% endmacro %}

{% macro _partition(columns) %}
  {% do return('PARTITION BY ' ~ columns | join(', ') if columns else '') %}
{% endmacro %}

{# `columns` has SQL or [SQL, name] items. Each clause is a line. #}
{% macro _select(columns, clauses) %}
  {% set lines = [] %}
  {% for column in columns %}
    {% do lines.append(column if column is string else column | join(' AS ')) %}
  {% endfor %}
  {% do return((['SELECT\n  ' ~ lines | join(',\n  ')] + clauses | select | list) | join('\n')) %}
{% endmacro %}

{% macro _with(d, ctes, query) %}
  {% set written = [] %}
  {% for name, body in ctes %}
    {% do written.append(name ~ ' AS (\n' ~ body ~ '\n)') %}
  {% endfor %}
  {% do return('WITH ' ~ written | join(',\n\n') ~ '\n\n' ~ query ~ '\n' ~ d.settings) %}
{% endmacro %}

{# `wanted`, or with a number if that is taken. #}
{% macro _unused(wanted, taken) %}
  {% do return(wanted if wanted not in taken else wanted ~ '_' ~ (taken | length + 1)) %}
{% endmacro %}
