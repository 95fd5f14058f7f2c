{# From each row of the source to its values. Call it after `_ctes`. #}
{% macro _joins(plan) %}
  {% set joins = sqlcat._mode_joins(plan) %}
  {% if 'fold' in plan.inputs %}{% do joins.append(sqlcat._fold_join(plan)) %}{% endif %}
  {% for unit in plan.units if unit.stages %}
    {% set categories = 'sqlcat_' ~ unit.id ~ '_categories' %}
    {% if not unit.numeric %}{% do joins.append(sqlcat._category_join(plan.d, categories, unit.text)) %}{% endif %}
    {% for stage in unit.stages.values() %}
      {% set category = 'COALESCE(' ~ categories ~ '.sqlcat_category, -1)' %}
      {% do joins.append('CROSS JOIN ' ~ stage.cte if unit.numeric else sqlcat._stage_join(plan, stage, category)) %}
    {% endfor %}
  {% endfor %}
  {% do return(joins) %}
{% endmacro %}

{# A join works out each row's fold once, without adding a column to `*`. #}
{% macro _fold_join(plan) %}
  {% if plan.d.name == 'postgres' and plan.folds %}
    {% do return('CROSS JOIN LATERAL (SELECT ' ~ plan.fold ~ ' AS sqlcat_fold_number OFFSET 0) AS sqlcat_folds') %}
  {% endif %}
  {% do return('LEFT JOIN sqlcat_folds ON sqlcat_folds.sqlcat_fold = ' ~ plan.fold) %}
{% endmacro %}

{# From a label to the number of its category. #}
{% macro _category_join(d, categories, label) %}
  {% set stored = categories ~ '.sqlcat_label' %}
  {% if d.name == 'postgres' %}
    {% set key = "COALESCE('=' || {}, '')" %}
    {% do return(sqlcat._join_by_key(d, categories, key.format(stored), key.format(label))) %}
  {% endif %}
  {% do return('LEFT JOIN ' ~ categories ~ '\n  ON ' ~ sqlcat._same(stored, label)) %}
{% endmacro %}

{#
  From a row's category to its row of a stage. Given several keys, PostgreSQL may merge on one that
  its rows are already sorted by, which takes quadratic time. So it gets one.
#}
{% macro _stage_join(plan, stage, category) %}
  {% set d, view, stored, tests = plan.d, sqlcat._view(plan, stage.scheme), [stage.cte ~ '.sqlcat_category'], [] %}
  {% for name in view %}{% do stored.append(stage.cte ~ '.sqlcat_' ~ name) %}{% endfor %}
  {% set own = [category] + view.values() | list %}
  {% if stage.scheme in ['whole', 'folds'] %}
    {% set key = d.integer.format('{} * 4294967296 + {}') if view else '{}' %}
    {% do return(sqlcat._join_by_key(d, stage.cte, key.format(*stored), key.format(*own))) %}
  {% elif d.name == 'postgres' %}
    {# Records compare whole, with NULL equal to NULL, and only if their types are the same. #}
    {% if plan.gap %}{% set own = [category, plan.moment ~ ' + 0 * ' ~ sqlcat._number(d, plan.gap)] %}{% endif %}
    {% do return(sqlcat._join_by_key(d, stage.cte, 'COALESCE(ROW(' ~ stored | join(', ') ~ '))', 'ROW(' ~ own | join(', ') ~ ')')) %}
  {% endif %}
  {% for a, b in zip(stored, own) %}
    {% do tests.append(sqlcat._same(a, b, 0) if stage.scheme == 'others' and not loop.first else a ~ ' = ' ~ b) %}
  {% endfor %}
  {% do return('LEFT JOIN ' ~ stage.cte ~ '\n  ON ' ~ tests | join('\n  AND ')) %}
{% endmacro %}

{#
  A join to a CTE whose rows each have their own `key`. DISTINCT ON drops none, but tells PostgreSQL
  so. It would expect each join to multiply the rows, and sort and compile for billions.
#}
{% macro _join_by_key(d, cte, key, own) %}
  {% if d.name == 'postgres' %}
    {% set rows = '(SELECT DISTINCT ON (sqlcat_key) ' ~ key ~ ' AS sqlcat_key, * FROM ' ~ cte ~ ')' %}
    {% do return('LEFT JOIN ' ~ rows ~ ' AS ' ~ cte ~ '\n  ON ' ~ cte ~ '.sqlcat_key = ' ~ own) %}
  {% endif %}
  {% do return('LEFT JOIN ' ~ cte ~ '\n  ON ' ~ key ~ '\n  = ' ~ own) %}
{% endmacro %}
