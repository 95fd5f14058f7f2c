{# Checking arguments. `place` says where the argument is, for the message. #}

{% macro _fail(place, problem) %}
  {% do exceptions.raise_compiler_error('sqlcat.' ~ place ~ ': ' ~ problem) %}
{% endmacro %}

{% macro _elsewhere() %}
  {% do return('For what a spec has and the macros do not, generate models with `sqlcat dbt`.') %}
{% endmacro %}

{% macro _expect(place, name, value, holds, wanted) %}
  {% if not holds %}
    {% set found = tojson(value, value | string) if value is defined else 'undefined' %}
    {% do sqlcat._fail(place, '`' ~ name ~ '` should be ' ~ wanted ~ ', not ' ~ found ~ '.') %}
  {% endif %}
{% endmacro %}

{% macro _is_list(value) %}
  {% do return(value is defined and value is sequence and value is not string and value is not mapping) %}
{% endmacro %}

{% macro _as_list(value) %}
  {% do return([] if value is none else value | list if sqlcat._is_list(value) else [value]) %}
{% endmacro %}

{% macro _expect_text(place, name, value, wanted='a column or a SQL expression') %}
  {% do sqlcat._expect(place, name, value, value is string and value | trim, wanted) %}
{% endmacro %}

{# A list of text, for which one item may stand. #}
{% macro _texts(place, name, value, wanted='a column name or a list of them') %}
  {% set items = sqlcat._as_list(value) %}
  {% do sqlcat._expect(place, name, value, items | select('string') | select | list == items, wanted) %}
  {% do return(items) %}
{% endmacro %}

{% macro _expect_relation(place, name, value) %}
  {% set holds = (value is string and value) or value.identifier is string %}
  {% do sqlcat._expect(place, name, value, holds, 'a ref(), a source() or the name of a CTE') %}
{% endmacro %}

{# Options that mean the same wherever they appear. #}
{% macro _check(place, name, value) %}
  {% set number = value is number and value is not boolean and value - value == 0 %}
  {% set constants = sqlcat._constants() %}
  {% set whole = {
    'base': [2, 1000], 'degree': [1, constants.most_degrees], 'folds': [2, constants.most_folds],
    'size': [1, 2 ** 31 - 1], 'start': [1 - 2 ** 31, 2 ** 31 - 1], 'top': [1, 2 ** 31 - 1],
    'buckets': [1, 2 ** 31 - 1], 'prefix': [1, 2 ** 31 - 1], 'length': [1, 2 ** 31 - 1],
    'min_count': [1, 2 ** 63 - 1], 'max_labels': [0, 2 ** 63 - 1],
  } %}
  {% set words = {
    'drop': ['first', 'if_binary', 'most_frequent'], 'unseen': ['neutral', 'as_null', 'error'],
  } %}
  {% if name in whole %}
    {% set low, high = whole[name] %}
    {% set holds = number and value % 1 == 0 and low <= value <= high %}
    {% set wanted = 'a whole number from ' ~ low ~ (' up' if high > 1000 else ' to ' ~ high) %}
  {% elif name in words %}
    {% set holds, wanted = value in words[name], 'one of ' ~ words[name] | join(', ') %}
  {% elif name in ['q', 'min_share', 'max_share'] %}
    {% set holds, wanted = number and 0 <= value <= 1, 'a number from 0 to 1' %}
  {% elif name in ['regularization', 'width'] %}
    {% set holds, wanted = number and value > 0, 'a number above 0' %}
  {% elif name in ['smooth', 'gap'] %}
    {% set holds, wanted = number and value >= 0, 'a number from 0 up' %}
  {% elif name in ['midpoint', 'value'] %}
    {% set holds, wanted = number, 'a number' %}
  {% elif name in ['trim', 'lower', 'exclude_self', 'flags', 'fill', 'training', 'incremental'] %}
    {% set holds, wanted = value is boolean, 'true or false' %}
  {% elif name == 'delimiter' %}
    {% set holds = value is string and value | length == 1 and value not in '[]\\^$' %}
    {% set wanted = 'one character other than [ ] \\ ^ $' %}
  {% elif name in ['name', 'sql', 'where', 'weight', 'column'] %}
    {% set holds, wanted = value is string and value | trim, 'text' %}
  {% else %}
    {% do return(none) %}
  {% endif %}
  {% do sqlcat._expect(place, name, value, holds, wanted) %}
{% endmacro %}

{# The defaults, with the given options checked and put in. The caller checks those in `own`. #}
{% macro _options(place, given, defaults, own=[]) %}
  {% do sqlcat._expect(place, 'options', given, given is mapping, 'a dict') %}
  {% set options = dict(defaults) %}
  {% for name, value in given.items() %}
    {% if name not in defaults %}
      {% do sqlcat._fail(place, 'there is no option `' ~ name ~ '`. Choose from ' ~ defaults | join(', ') ~ '. ' ~ sqlcat._elsewhere()) %}
    {% elif value is not none %}
      {% if name not in own %}{% do sqlcat._check(place, name, value) %}{% endif %}
      {% do options.update({name: value}) %}
    {% endif %}
  {% endfor %}
  {% do return(options) %}
{% endmacro %}

{# A label as text, an integer or none. #}
{% macro _label(place, name, label) %}
  {% if label is none or label is string %}{% do return(label) %}{% endif %}
  {% if label is boolean %}{% do return(label | lower) %}{% endif %}
  {% set whole = label is number and label % 1 == 0 %}
  {% set date = label is defined and label.isoformat is defined %}
  {% do sqlcat._expect(place, name, label, whole or date, 'made of text or whole numbers') %}
  {% do return(label | int if whole else label | string) %}
{% endmacro %}

{% macro _spelled(category) %}
  {% set spelled = [] %}
  {% for label in category %}{% do spelled.append(none if label is none else label | string) %}{% endfor %}
  {% do return(spelled) %}
{% endmacro %}

{# Listed categories, each as a list of `width` labels. #}
{% macro _categories(place, name, listed, width=1) %}
  {% do sqlcat._expect(place, name, listed, sqlcat._is_list(listed) and listed, 'a list of labels') %}
  {% set categories, spellings = [], [] %}
  {% for item in listed %}
    {% set category = [] %}
    {% for label in (item if sqlcat._is_list(item) else [item]) %}
      {% do category.append(sqlcat._label(place, name, label)) %}
    {% endfor %}
    {% do sqlcat._expect(place, name, item, category | length == width, 'made of ' ~ width ~ '-column labels') %}
    {% if sqlcat._spelled(category) in spellings %}
      {% do sqlcat._fail(place, '`' ~ name ~ '` lists ' ~ tojson(item, item | string) ~ ' twice.') %}
    {% endif %}
    {% do categories.append(category) %}
    {% do spellings.append(sqlcat._spelled(category)) %}
  {% endfor %}
  {% do return(categories) %}
{% endmacro %}

{% macro _refuse_incremental(place, remedy) %}
  {% if execute and model.get('config', {}).get('materialized') == 'incremental' %}
    {% do sqlcat._fail(place, 'it learns again on each run, so an incremental model would mix encodings. ' ~ remedy) %}
  {% endif %}
{% endmacro %}

{% macro _check_width(place, columns) %}
  {% set most = sqlcat._constants().most_columns %}
  {% if columns > most %}
    {% do sqlcat._fail(place, 'it would make ' ~ columns ~ ' columns, and the limit is ' ~ most ~ '.') %}
  {% endif %}
{% endmacro %}
