{% macro encode(relation=none, features=none, learn_from=none, target=none, key=none, folds=5, time=none, weight=none, where=none, keep='all', training=none, incremental=false) %}
  {% do return(adapter.dispatch('encode', 'sqlcat')(relation, features, learn_from, target, key, folds, time, weight, where, keep, training, incremental)) %}
{% endmacro %}

{% macro default__encode(relation, features, learn_from, target, key, folds, time, weight, where, keep, training, incremental) %}
  {% do sqlcat._expect_relation('encode', 'relation', relation) %}
  {% if learn_from is not none %}{% do sqlcat._expect_relation('encode', 'learn_from', learn_from) %}{% endif %}
  {% if training is not none %}{% do sqlcat._check('encode', 'training', training) %}{% endif %}
  {# While dbt parses, every ref() is the same relation. #}
  {% set own = learn_from is none or (execute and learn_from | string == relation | string) %}
  {% set plan = sqlcat._plan('encode', features, target, key, folds, time, weight, where, own if training is none else training) %}
  {% if execute and training and not own and plan.scheme != 'folds' %}
    {% do sqlcat._fail('encode', 'under `time` or leave_one_out, `training` needs the rows that it learns from. Use `where` in place of `learn_from`.') %}
  {% endif %}

  {% set d, columns = plan.d, sqlcat._named('encode', sqlcat._outputs(plan)) %}
  {% do sqlcat._check('encode', 'incremental', incremental) %}
  {% if not incremental and (plan.modes or plan.units | selectattr('stages') | list) %}
    {% do sqlcat._refuse_incremental('encode', 'Pass `incremental=true` if `learn_from` never changes, or freeze a fit with `sqlcat dbt`.') %}
  {% endif %}
  {% set ctes = [['sqlcat_source', 'SELECT * FROM ' ~ relation]] + sqlcat._ctes(plan, relation if learn_from is none else learn_from) %}
  {% set kept, joins, guards = [], sqlcat._joins(plan), plan.guards | unique(case_sensitive=true) | list %}
  {% if keep == 'all' %}
    {% do kept.append('sqlcat_source.*') %}
    {% if d.name == 'duckdb' and columns %}
      {# DuckDB would quietly rename an output that the source has too. It refuses an ambiguous name. #}
      {% set names = [] %}
      {% for name in columns %}{% do names.append(sqlcat._identifier(d, name)) %}{% endfor %}
      {% do joins.append('CROSS JOIN (SELECT NULL AS ' ~ names | join(', NULL AS ') ~ ') AS sqlcat_new_columns') %}
      {% do guards.append('ROW(' ~ names | join(', ') ~ ') IS DISTINCT FROM NULL') %}
    {% endif %}
  {% else %}
    {% do sqlcat._expect('encode', 'keep', keep, sqlcat._is_list(keep), '"all" or a list of column names (for "rest", generate models with `sqlcat dbt`)') %}
    {% for name in sqlcat._texts('encode', 'keep', keep) | unique(case_sensitive=true) %}
      {% if name | lower in columns %}
        {% do sqlcat._fail('encode', '`keep` has "' ~ name ~ '", which is also an output. Give its encoder a `name`.') %}
      {% endif %}
      {% do kept.append([sqlcat._cell(d, name), sqlcat._identifier(d, name)]) %}
    {% endfor %}
  {% endif %}
  {% set clauses = ['FROM sqlcat_source'] + joins + ['WHERE ' ~ guards | join('\n  AND ') if guards else ''] %}
  {% set holds = 'Training values: no row sees its own target' if plan.training else 'Scoring values: the full mappings' %}
  {% do return('/* ' ~ holds ~ '. */\n' ~ sqlcat._with(d, ctes, sqlcat._select(kept + sqlcat._aliased(d, columns), clauses))) %}
{% endmacro %}
