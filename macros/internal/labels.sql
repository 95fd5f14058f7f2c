{# From a column to its label. A part has the `text` that is compared and the `value` that is sorted. #}

{% macro _part(d, value, order='any') %}
  {% set text = sqlcat._formula(d, 'as_text', x=value) if order == 'any' else value %}
  {% do return({'value': value, 'text': text, 'order': order}) %}
{% endmacro %}

{% macro _equals(d, parts, category) %}
  {% set tests = [] %}
  {% for part, label in zip(parts, category) %}
    {% if label is none %}
      {% do tests.append(part.value ~ ' IS NULL') %}
    {% elif label is number and part.order == 'any' %}
      {# As a number, 20 also finds 20.0. #}
      {% do tests.append(part.value ~ ' = ' ~ label) %}
    {% else %}
      {% do tests.append(part.text ~ ' = ' ~ sqlcat._string(d, label)) %}
    {% endif %}
  {% endfor %}
  {% do return(tests | join(' AND ')) %}
{% endmacro %}

{% macro _among(d, parts, categories) %}
  {% set tests = [] %}
  {% for category in categories %}{% do tests.append(sqlcat._equals(d, parts, category)) %}{% endfor %}
  {% do return('(' ~ tests | join(' OR ') ~ ')') %}
{% endmacro %}

{% macro _choose(d, parts, categories, results, default) %}
  {% set branches = [] %}
  {% for category, result in zip(categories, results) %}
    {% do branches.append('WHEN ' ~ sqlcat._equals(d, parts, category) ~ ' THEN ' ~ result) %}
  {% endfor %}
  {% do return('CASE ' ~ branches | join(' ') ~ ' ELSE ' ~ default ~ ' END') %}
{% endmacro %}

{# A category as one text. A cross is escaped so that no two tuples give the same. #}
{% macro _text(d, parts) %}
  {% if parts | length == 1 %}{% do return(parts[0].text) %}{% endif %}
  {% set escaped = [] %}
  {% for part in parts %}{% do escaped.append(sqlcat._formula(d, 'cross_part', x=part.text)) %}{% endfor %}
  {% do return('(' ~ escaped | join(" || '|' || ") ~ ')') %}
{% endmacro %}

{# What to order by, so that numbers sort by value, text by code point, and NULL last. #}
{% macro _sort_keys(d, value, order='any') %}
  {% set keys = ['CASE WHEN ' ~ value ~ ' IS NULL THEN 1 ELSE 0 END'] %}
  {% if order == 'integer' %}
    {% set whole = d.matches.format(value, sqlcat._string(d, d.whole_pattern.format('-?[0-9]{1,20}'))) %}
    {% do keys.append('CASE WHEN ' ~ whole ~ ' THEN ' ~ d.decimal.format(value) ~ ' END NULLS LAST') %}
  {% endif %}
  {% do return(keys + [(d.any_order if order == 'any' else d.text_order).format(value)]) %}
{% endmacro %}

{# Text for which a spec gives only whole numbers still sorts by value. #}
{% macro _order_with(part, labels) %}
  {% set whole = labels | reject('none') | reject('integer') | list + labels | select('boolean') | list == [] %}
  {% do return('integer' if whole and part.order != 'text' else 'text') %}
{% endmacro %}

{# Apply a feature's options, from `trim` to `missing`, except for the mode. #}
{% macro _cleaned(d, place, value, feature) %}
  {% set part = sqlcat._part(d, value) %}
  {% if feature.trim %}{% set part = sqlcat._part(d, d.trim.format(part.text), 'text') %}{% endif %}
  {% if feature.lower %}{% set part = sqlcat._part(d, d.lower.format(part.text), 'text') %}{% endif %}
  {% if feature.missing_values %}
    {% set gaps = sqlcat._categories(place, 'missing_values', sqlcat._as_list(feature.missing_values)) %}
    {% set gap = sqlcat._among(d, [part], gaps) %}
    {% set part = sqlcat._part(d, 'CASE WHEN ' ~ gap ~ ' THEN NULL ELSE ' ~ part.value ~ ' END', part.order) %}
  {% endif %}
  {% if feature.prefix %}
    {% set part = sqlcat._part(d, d.prefix.format(part.text, feature.prefix | int), 'text') %}
  {% endif %}
  {% if feature.map is not none %}
    {% do sqlcat._expect(place, 'map', feature.map, feature.map is mapping and feature.map, 'a dict of label to group') %}
    {% set members, groups = sqlcat._categories(place, 'map', feature.map | list), [] %}
    {% for group in feature.map.values() %}
      {% do groups.append(sqlcat._string(d, sqlcat._label(place, 'map', group))) %}
    {% endfor %}
    {% set order = sqlcat._order_with(part, feature.map.values() | list) %}
    {% set part = sqlcat._part(d, sqlcat._choose(d, [part], members, groups, part.text), order) %}
  {% endif %}
  {% if feature.missing is mapping %}
    {% set filler = sqlcat._string(d, sqlcat._label(place, 'missing', feature.missing.fill)) %}
    {% set order = sqlcat._order_with(part, [feature.missing.fill]) %}
    {% set part = sqlcat._part(d, 'COALESCE(' ~ part.text ~ ', ' ~ filler ~ ')', order) %}
  {% elif feature.missing == 'error' %}
    {% set problem = place ~ ' has a missing label, and its `missing` is `error`.' %}
    {% set part = sqlcat._part(d, sqlcat._checked(d, part.value, part.value ~ ' IS NOT NULL', problem), part.order) %}
  {% endif %}
  {% do return(part) %}
{% endmacro %}

{# The formula reads the residue twice. With `once`, a subquery has PostgreSQL work it out once. #}
{% macro _fold(d, keys, folds, once=false) %}
  {% set all = namespace(residue=none) %}
  {% for key in keys %}
    {% set own = sqlcat._formula(d, 'residue', key=sqlcat._part(d, key).text) %}
    {% set all.residue = own if loop.first else sqlcat._formula(d, 'two_residues', a=all.residue, b=own) %}
  {% endfor %}
  {% if once and d.name == 'postgres' %}
    {% set fold = sqlcat._formula(d, 'fold', residue='sqlcat_residue', folds=folds | int) %}
    {% do return('(SELECT ' ~ fold ~ ' FROM (SELECT ' ~ all.residue ~ ' AS sqlcat_residue OFFSET 0) AS sqlcat_hashed)') %}
  {% endif %}
  {% do return(sqlcat._formula(d, 'fold', residue=all.residue, folds=folds | int)) %}
{% endmacro %}
