{# Refusing what would leak the target, or make training values unlike scoring values. #}

{# The names and symbols of a user's SQL, in lower case, without its comments and text literals. #}
{% macro _tokens(d, sql) %}
  {% set standard, escaped = "'[^']*'", "'(?:[^'\\\\]|\\\\.)*'" %}
  {% set literals = ['\\$\\$.*?\\$\\$', 'e' ~ escaped, standard if d.name in ['duckdb', 'postgres', 'trino'] else escaped] %}
  {% if d.name in ['bigquery', 'databricks', 'spark'] %}{% do literals.append(escaped.replace("'", '"')) %}{% endif %}
  {% set ignored = '(?s)' ~ (['--[^\\n]*', '/\\*.*?\\*/'] + literals) | join('|') %}
  {% set tokens = [] %}
  {% for token in modules.re.findall(ignored ~ '|"(?:[^"]|"")*"|`(?:[^`]|``)*`|[#$][0-9]+|\\w[\\w$]*|::|\\S', sql | lower) %}
    {% if not modules.re.match(ignored, token) %}
      {% do tokens.append(token[1:-1].replace(token[0] * 2, token[0]) if token[0] in '"`' else token) %}
    {% endif %}
  {% endfor %}
  {% do return(tokens) %}
{% endmacro %}

{% macro _refuse_target_in_sql(plan, place, sql) %}
  {% set tokens = ['', ''] + sqlcat._tokens(plan.d, sql) + [''] %}
  {% for i in range(2, tokens | length - 1) %}
    {% set token, before, after = tokens[i], tokens[i - 1], tokens[i + 1] %}
    {% set function_or_type = after == '(' or before in ['as', '::'] or tokens[i - 2:i] == ['extract', '('] %}
    {% set star = token == '*' and before in ['(', '{', ',', '.', 'select'] and tokens[i - 2] != 'count' %}
    {% set whole_row = token == 'sqlcat_source' and after != '.' %}
    {% set picked = (token in ['columns', 'identifier'] and after == '(') or modules.re.match('[#$][0-9]', token) %}
    {% if token == plan.target | lower and not function_or_type %}
      {% do sqlcat._fail(place, 'its `sql` reads the target, which would leak it.') %}
    {% elif star or whole_row or picked %}
      {% do sqlcat._fail(place, 'its `sql` reads columns without naming them, which could leak the target. Name each one.') %}
    {% endif %}
  {% endfor %}
{% endmacro %}

{# If a label decides its rows' fold, the other folds never have that label. #}
{% macro _refuse_label_in_one_fold(plan, unit) %}
  {% set feature = unit.feature %}
  {% set tokens = sqlcat._tokens(plan.d, feature.sql) if feature.sql else [] %}
  {% set columns = sqlcat._as_list(feature['from'] or unit.name) if not feature.sql else tokens if tokens | length == 1 else [] %}
  {% set deciding = plan.fold_columns | map('lower') | list %}
  {% set others = deciding | reject('in', columns | map('lower') | list) | list %}
  {% if deciding and not others and not feature.prefix and not feature.map %}
    {% do sqlcat._fail(unit.place, 'its label decides the fold (' ~ plan.fold_columns | join(', ') ~ '), so training rows would all '
      ~ 'get the prior and scored rows would not. Take the folds from a `key` that identifies a row, or use `time`.') %}
  {% endif %}
{% endmacro %}

{# Refuse training rows that would give every row much the same value. A unit test has too few to tell. #}
{% macro _training_guards(plan) %}
  {% set rows, checks, guards = 'sqlcat_training_rows', [], [] %}
  {% if plan.positive is not none and 'y' in plan.inputs %}
    {% do checks.append([rows, 'COUNT(*)', 'MAX(y) > 0', 'the target is never the `positive` label. Is its case right?']) %}
  {% endif %}
  {% if 'fold' in plan.inputs %}
    {% do checks.append([rows, 'COUNT(*)', 'MIN(fold) < MAX(fold)', 'all training rows are in one fold. Does `key` identify a row?']) %}
  {% endif %}
  {% if 'row_key' in plan.inputs %}
    {% set keys = '(SELECT COUNT(*) AS n FROM ' ~ rows ~ ' GROUP BY row_key) AS sqlcat_keys' %}
    {% set spread = '(2 * MAX(n) < SUM(n) AND COUNT(*) >= ' ~ [plan.folds, 20] | min ~ ')' %}
    {% do checks.append([keys, 'COALESCE(SUM(n), 0)', spread,
      '`key` has too few values to make folds, or half of the training rows have the same one or NULL. Does it identify a row?']) %}
  {% endif %}
  {% for table, count, condition, problem in checks %}
    {% do guards.append('(SELECT ' ~ sqlcat._require(plan.d, '(' ~ count ~ ' < 20 OR ' ~ condition ~ ')', problem, 'COUNT(*)') ~ ' FROM ' ~ table ~ ')') %}
  {% endfor %}
  {% do return(guards) %}
{% endmacro %}
