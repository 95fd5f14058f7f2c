{# The CTEs that a plan needs, as [name, query] items. #}

{% macro _ctes(plan, learn_from) %}
  {% set d, units = plan.d, [] %}
  {% for unit in plan.units if unit.stages %}{% do units.extend(sqlcat._unit_ctes(plan, unit)) %}{% endfor %}
  {% if not units and not plan.modes %}{% do return([]) %}{% endif %}
  {% set ctes = [['sqlcat_learn_from', 'SELECT * FROM ' ~ learn_from]] %}
  {% set rows, where = 'FROM sqlcat_learn_from AS sqlcat_source', 'WHERE ' ~ plan.where if plan.where else '' %}
  {% for name, part in plan.modes %}
    {% set columns = [[part.value, 'sqlcat_mode'], [part.text, 'label'], [plan.weight or 1, 'weight']] %}
    {% set order = ['SUM(weight) DESC'] + sqlcat._sort_keys(d, 'sqlcat_mode', part.order) %}
    {% do ctes.append([name ~ '_rows', sqlcat._select(columns, [rows, where])]) %}
    {% do ctes.append([name, sqlcat._select(['sqlcat_mode'], ['FROM ' ~ name ~ '_rows', 'WHERE label IS NOT NULL',
      'GROUP BY label, sqlcat_mode', 'ORDER BY ' ~ order | join(', '), 'LIMIT 1'])]) %}
  {% endfor %}
  {% if units %}
    {% set columns = zip(plan.inputs.values(), plan.inputs) | list %}
    {% do ctes.append(['sqlcat_training_rows', sqlcat._select(columns, [rows] + sqlcat._mode_joins(plan) + [where])]) %}
  {% endif %}
  {% if plan.centres %}
    {% do ctes.append(['sqlcat_centres', sqlcat._select(zip(plan.centres.values(), plan.centres) | list, ['FROM sqlcat_training_rows'])]) %}
  {% endif %}
  {% if 'fold' in plan.inputs %}{% do ctes.append(['sqlcat_folds', sqlcat._folds_query(plan)]) %}{% endif %}
  {% do plan.guards.extend(sqlcat._training_guards(plan)) %}
  {% do return(ctes + units) %}
{% endmacro %}

{# Each fold that a row can be in, and a number for it. #}
{% macro _folds_query(plan) %}
  {% if not plan.folds %}
    {% set distinct = 'SELECT DISTINCT ' ~ plan.fold ~ ' AS sqlcat_fold FROM sqlcat_source' %}
    {% set columns = ['sqlcat_fold', ['ROW_NUMBER() OVER (ORDER BY sqlcat_fold)', 'sqlcat_fold_number']] %}
    {% do return(sqlcat._select(columns, ['FROM (' ~ distinct ~ ') AS folds'])) %}
  {% endif %}
  {% set folds = [] %}
  {% for fold in range(plan.folds) %}
    {% do folds.append('SELECT {0} AS sqlcat_fold, {0} AS sqlcat_fold_number'.format(fold)) %}
  {% endfor %}
  {% do return(folds | join(' UNION ALL\n')) %}
{% endmacro %}

{% macro _mode_joins(plan) %}
  {% set joins = [] %}
  {% for name, part in plan.modes %}{% do joins.append('LEFT JOIN ' ~ name ~ ' ON 1 = 1') %}{% endfor %}
  {% do return(joins) %}
{% endmacro %}

{# Have the training rows carry what the unit's stages group by, and return those columns. #}
{% macro _grain(plan, unit) %}
  {% set d, grain = plan.d, [] %}
  {% for stage in unit.stages.values() %}
    {% do grain.extend(sqlcat._view(plan, stage.scheme) | list + (['y'] if stage.quantiles else [])) %}
  {% endfor %}
  {% if 'fold' in grain %}
    {% if not plan.fold %}
      {% do sqlcat._fail(plan.place, 'training rows need `key`, a column that identifies a row, to be given folds.') %}
    {% endif %}
    {% do plan.inputs.update(fold=plan.fold) %}
    {% if plan.folds %}
      {% set parts = [] %}
      {% for key in plan['keys'] %}{% do parts.append(sqlcat._part(d, key)) %}{% endfor %}
      {% do plan.inputs.update(row_key=sqlcat._text(d, parts)) %}
    {% endif %}
  {% elif 'moment' in grain %}
    {% do plan.inputs.update(moment=sqlcat._checked(d, plan.moment, plan.moment ~ ' IS NOT NULL', 'a training row has no `time`.')) %}
  {% endif %}
  {% if unit.first_seen %}
    {% set order = [] %}
    {% for key in plan['keys'] %}{% do order.extend(sqlcat._sort_keys(d, key)) %}{% endfor %}
    {% do plan.inputs.update(appearance='RANK() OVER (ORDER BY ' ~ order | join(', ') ~ ')') %}
  {% endif %}
  {% do return(grain | unique | list) %}
{% endmacro %}

{% macro _unit_ctes(plan, unit) %}
  {% set d, stem, sums = plan.d, 'sqlcat_' ~ unit.id, {} %}
  {% for stage in unit.stages.values() %}
    {% if not unit.numeric %}{% do sqlcat._statistic(plan, unit, stage, 'n') %}{% endif %}
    {% if stage.scheme in ['others', 'past'] %}{% do stage.sums.update(alike=d.double.format('COUNT(*)')) %}{% endif %}
    {% do sums.update(stage.sums) %}
  {% endfor %}
  {% set rows = ['FROM sqlcat_training_rows', 'CROSS JOIN sqlcat_centres' if '_centre' in sums.values() | join else ''] %}
  {% set aggregates = zip(sums.values(), sums) | list %}
  {% if unit.numeric %}
    {% do return([[stem ~ '_counts', sqlcat._select(aggregates, rows)]] + sqlcat._mapping_ctes(plan, unit.stages.whole, stem ~ '_counts', [])) %}
  {% endif %}

  {% set grain, labels = sqlcat._grain(plan, unit), {unit.id ~ '_label': 'label'} %}
  {% do plan.inputs.update({unit.id ~ '_label': unit.text}) %}
  {% for part in unit.parts %}
    {% do plan.inputs.update({unit.id ~ '_part_' ~ loop.index: part.value}) %}
    {% do labels.update({unit.id ~ '_part_' ~ loop.index: 'part_' ~ loop.index}) %}
  {% endfor %}
  {% set first_seen = ['first_seen'] if unit.first_seen else [] %}
  {% set counts = sqlcat._select(
    labels.items() | list + grain + aggregates + ([['MIN(appearance)', 'first_seen']] if first_seen else []),
    rows + ['GROUP BY ' ~ (labels | list + grain) | join(', ')]) %}

  {# The row that counts nothing makes sure of a category -1. #}
  {% set carried = grain + first_seen + sums | list %}
  {% set statistics = sqlcat._select(
    sqlcat._category_columns(unit) + carried,
    ['FROM ' ~ stem ~ '_counts AS counts',
     sqlcat._category_join(d, stem ~ '_categories', 'counts.label'),
     'UNION ALL',
     "SELECT -1, 'unseen', " ~ (['NULL'] * (1 + (grain + first_seen) | length) + ['0'] * sums | length) | join(', ')]) %}

  {% set ctes = [[stem ~ '_counts', counts]] + sqlcat._category_ctes(d, unit, stem) + [[stem ~ '_statistics', statistics]] %}
  {% for stage in unit.stages.values() %}
    {% set rows = stem ~ '_statistics' %}
    {% if stage.scheme == 'past' and plan.where %}
      {% set rows = stem ~ '_moments' %}
      {% do ctes.append([rows, sqlcat._with_rows_outside(plan, unit, stage, stem, first_seen)]) %}
    {% endif %}
    {% do ctes.extend(sqlcat._stage_ctes(plan, stage, rows, first_seen)) %}
  {% endfor %}
  {% do return(ctes) %}
{% endmacro %}

{% macro _category_columns(unit) %}
  {% set kind = "CASE WHEN sqlcat_category IS NULL THEN '" ~ ('rare' if unit.pooled else 'unseen') ~ "' ELSE 'label' END" %}
  {% do return([['COALESCE(sqlcat_category, -1)', 'category'], [kind, 'kind'], ['sqlcat_label', 'label']]) %}
{% endmacro %}

{# The statistics, and the rows outside `where`, which ask for their past and add nothing to it. #}
{% macro _with_rows_outside(plan, unit, stage, stem, minima) %}
  {% set names, outside = ['category', 'kind', 'label', 'moment'] + minima + stage.sums | list, [] %}
  {% for sql, name in sqlcat._category_columns(unit) %}{% do outside.append(sql) %}{% endfor %}
  {% do outside.extend([plan.moment] + ['NULL'] * minima | length) %}
  {% for name in stage.sums %}{% do outside.append('1' if name == 'alike' else '0') %}{% endfor %}
  {% set clauses = ['FROM sqlcat_source'] + sqlcat._mode_joins(plan) + [
    sqlcat._category_join(plan.d, stem ~ '_categories', unit.text),
    'WHERE CASE WHEN ' ~ plan.where ~ ' THEN 0 ELSE 1 END = 1 AND ' ~ plan.moment ~ ' IS NOT NULL'] %}
  {% do return(sqlcat._select(names, ['FROM ' ~ stem ~ '_statistics', 'UNION ALL', sqlcat._select(outside, clauses)])) %}
{% endmacro %}

{# Number, in sorted order, the labels that are neither rare nor skipped. #}
{% macro _category_ctes(d, unit, stem) %}
  {% set feature, parts, order, rules = unit.feature, [], [], [] %}
  {% for part in unit.parts %}
    {% do parts.append('part_' ~ loop.index) %}
    {% do order.extend(sqlcat._sort_keys(d, parts[-1], part.order)) %}
  {% endfor %}
  {% set order = (order + [d.text_order.format('label')]) | join(', ') %}
  {% set skipped = parts | join(' IS NULL OR ') ~ ' IS NULL' if feature.missing == 'skip' else '' %}
  {% set columns = ['label'] + parts %}
  {% set ctes = [[stem ~ '_labels', sqlcat._select(columns + [['SUM(counts.n)', 'n']],
    ['FROM ' ~ stem ~ '_counts AS counts', 'GROUP BY ' ~ columns | join(', ')])]] %}
  {% set measures = [] %}
  {% if skipped %}{% do rules.append('NOT (' ~ skipped ~ ')') %}{% endif %}
  {% if feature.min_count %}{% do rules.append('n >= ' ~ feature.min_count | int) %}{% endif %}
  {% if feature.min_share %}
    {% do measures.append(['n / NULLIF(SUM(n) OVER (), 0)', 'share_of_rows']) %}
    {% do rules.append('share_of_rows >= ' ~ sqlcat._number(d, feature.min_share)) %}
  {% endif %}
  {% if feature.top %}
    {% set last = 'CASE WHEN ' ~ skipped ~ ' THEN 1 ELSE 0 END, ' if skipped else '' %}
    {% do measures.append(['ROW_NUMBER() OVER (ORDER BY ' ~ last ~ 'n DESC, ' ~ order ~ ')', 'popularity']) %}
    {% do rules.append('popularity <= ' ~ feature.top | int) %}
  {% endif %}
  {% if measures %}
    {% do ctes.append([stem ~ '_measured', sqlcat._select(['*'] + measures, ['FROM ' ~ stem ~ '_labels'])]) %}
  {% endif %}
  {% do return(ctes + [[stem ~ '_categories', sqlcat._select(
    [['label', 'sqlcat_label'], ['ROW_NUMBER() OVER (ORDER BY ' ~ order ~ ') - 1', 'sqlcat_category']],
    ['FROM ' ~ ctes[-1][0], 'WHERE ' ~ rules | join(' AND ') if rules else ''])]]) %}
{% endmacro %}

{# Add up statistics by `keys`. Of the two kinds that category -1 can have, `rare` is the lesser. #}
{% macro _regrouped(keys, sums, minima, clauses) %}
  {% set columns = zip(keys.values(), keys) | list %}
  {% for name in ['kind', 'label'] + minima %}{% do columns.append(['MIN(counts.' ~ name ~ ')', name]) %}{% endfor %}
  {% for name, sql in sums.items() %}{% do columns.append(['SUM(' ~ sql ~ ')', name]) %}{% endfor %}
  {% do return(sqlcat._select(columns, clauses + ['GROUP BY ' ~ keys.values() | join(', ')])) %}
{% endmacro %}

{% macro _stage_ctes(plan, stage, statistics, minima) %}
  {% set scheme, view = stage.scheme, sqlcat._view(plan, stage.scheme) | list %}
  {% set keys, sums, clauses = {}, {}, ['FROM ' ~ statistics ~ ' AS counts'] %}
  {% for name in ['category'] + view + (['y'] if stage.quantiles else []) %}{% do keys.update({name: 'counts.' ~ name}) %}{% endfor %}
  {% for name in stage.sums %}
    {# The other folds are added up, not taken from a total, so that no trace of the row's own is left. #}
    {% set template = 'CASE WHEN counts.fold = sqlcat_fold THEN 0 ELSE counts.{} END' if scheme == 'folds' and name != 'n'
      else 'events.adds * counts.{}' if scheme == 'past' else 'counts.{}' %}
    {% do sums.update({name: template.format(name)}) %}
  {% endfor %}
  {% if scheme == 'folds' %}
    {% do keys.update(fold='sqlcat_fold_number') %}
    {% do clauses.append('CROSS JOIN sqlcat_folds') %}
  {% elif scheme == 'past' %}
    {# Rows are two events: they ask at their time, and are added after the gap. Asking comes first. #}
    {% do keys.update(adds='events.adds') %}
    {% if plan.gap %}{% do keys.update(moment='counts.moment + events.adds * ' ~ sqlcat._number(plan.d, plan.gap)) %}{% endif %}
    {% do clauses.append('CROSS JOIN (SELECT 0 AS adds UNION ALL SELECT 1 AS adds) AS events') %}
  {% endif %}
  {% if 'alike' in sums %}{% do clauses.append('WHERE counts.alike > 0') %}{% endif %}
  {% set ctes = [[stage.cte ~ '_sums', sqlcat._regrouped(keys, sums, minima, clauses)]] %}
  {% if stage.quantiles %}{% do ctes.extend(sqlcat._quantile_ctes(plan.d, stage, minima)) %}{% endif %}
  {% do return(ctes + sqlcat._mapping_ctes(plan, stage, ctes[-1][0], ['category'] + view)) %}
{% endmacro %}

{# Collapse statistics by target value into statistics by category, with the sums of each quantile. #}
{% macro _quantile_ctes(d, stage, minima) %}
  {% set windows, keys, sums = [], {}, {} %}
  {% for name in ['category'] + stage.scope %}{% do keys.update({name: 'counts.' ~ name}) %}{% endfor %}
  {% for name in stage.sums %}{% do sums.update({name: 'counts.' ~ name}) %}{% endfor %}
  {% for q, overall in stage.quantiles %}
    {% set i, peers = loop.index0, sqlcat._partition(stage.scope + ([] if overall else ['category'])) %}
    {% do windows.append(['SUM(n_y) OVER (' ~ peers ~ ' ORDER BY y ROWS BETWEEN UNBOUNDED PRECEDING AND CURRENT ROW)', 'so_far_' ~ i]) %}
    {% do windows.append(['SUM(n_y) OVER (' ~ peers ~ ')', 'in_all_' ~ i]) %}
    {% set overlap = sqlcat._formula(d, 'overlap', so_far='so_far_' ~ i, in_all='in_all_' ~ i, own='counts.n_y', q="'" ~ q ~ "'") %}
    {% do sums.update({'quantile_n_' ~ i: overlap, 'quantile_sum_' ~ i: overlap ~ ' * COALESCE(y, 0)'}) %}
  {% endfor %}
  {% do return([
    [stage.cte ~ '_running', sqlcat._select(['*'] + windows, ['FROM ' ~ stage.cte ~ '_sums'])],
    [stage.cte ~ '_quantiles', sqlcat._regrouped(keys, sums, minima, ['FROM ' ~ stage.cte ~ '_running AS counts'])],
  ]) %}
{% endmacro %}

{# The stage's layers of formulas, then its mapping, whose names cannot be taken for a user's. #}
{% macro _mapping_ctes(plan, stage, statistics, keys) %}
  {% set ctes, names, columns = [], [statistics], [] %}
  {% for layer in stage.layers %}
    {% do ctes.append([stage.cte ~ '_step_' ~ loop.index, sqlcat._select(['*'] + layer, ['FROM ' ~ names[-1]])]) %}
    {% do names.append(ctes[-1][0]) %}
  {% endfor %}
  {% for key in keys %}{% do columns.append([key, 'sqlcat_' ~ key]) %}{% endfor %}
  {# PostgreSQL would expect next to no rows with `adds = 0`, and compare each with every row of the source. #}
  {% set clauses = ['FROM ' ~ names[-1], 'WHERE adds <> 1' if stage.scheme == 'past' else ''] %}
  {% do return(ctes + [[stage.cte, sqlcat._select(columns + stage.results.items() | list, clauses)]]) %}
{% endmacro %}
