{#
  A stage is one mapping of a unit, under a scheme that says which rows its formulas see: the
  `whole`, the other `folds`, all `others`, or the `past`. Its rows are statistics by category.
  Categories are numbered in sorted order; -1 is the rare category, or else the unseen one.
#}

{# The SQL for a formula's value in the row being encoded. `learns` says what the row must not see. #}
{% macro _value(plan, unit, formula, options={}, learns='labels') %}
  {% set protected = learns == 'target' or (learns == 'counts' and plan.scheme == 'past') %}
  {# A mapping by fold has the other values too, which saves a join. #}
  {% set shared = plan.scheme == 'folds' and unit.supervised and not plan.where %}
  {% set held_out = plan.training and (protected or shared) %}
  {% set values = [] %}
  {% for scheme in [plan.scheme] * (1 if held_out else 0) + ['whole'] * (1 if plan.where or not held_out else 0) %}
    {% set stage = sqlcat._stage(plan, unit, scheme) %}
    {% set sql = sqlcat._resolved(plan, unit, stage, formula, dict(options)) %}
    {% set wanted = 'sqlcat_' ~ formula.replace('_value', '') ~ options.get('suffix', '') %}
    {% do stage.results.setdefault(sql, sqlcat._unused(wanted, stage.results.values() | list)) %}
    {% do values.append(stage.cte ~ '.' ~ stage.results[sql]) %}
  {% endfor %}
  {% if values | length == 1 %}{% do return(values[0]) %}{% endif %}
  {# A row outside `where` has no target to hide, but if it has a time, it has a future. #}
  {% set hidden = plan.moment ~ ' IS NOT NULL' if plan.scheme == 'past' else plan.where %}
  {% do return('CASE WHEN {} THEN {} ELSE {} END'.format(hidden, *values)) %}
{% endmacro %}

{% macro _stage(plan, unit, scheme) %}
  {% if scheme not in unit.stages %}
    {% set title = {'whole': 'mapping', 'folds': 'by_fold', 'others': 'by_row', 'past': 'by_time'}[scheme] %}
    {% do unit.stages.update({scheme: {
      'scheme': scheme, 'cte': 'sqlcat_' ~ unit.id ~ '_' ~ title, 'scope': ['fold'] if scheme == 'folds' else [],
      'sums': {}, 'quantiles': [], 'layers': [], 'columns': {}, 'depths': {}, 'results': {},
    }}) %}
  {% endif %}
  {% do return(unit.stages[scheme]) %}
{% endmacro %}

{# Give SQL a column, in the first layer after those that it uses. The same SQL gets the same column. #}
{% macro _step(stage, wanted, sql) %}
  {% if sql not in stage.columns %}
    {% set depths = [0] %}
    {% for word in modules.re.findall('\\w+', sql) if word in stage.depths %}{% do depths.append(stage.depths[word]) %}{% endfor %}
    {% set depth, name = depths | max, sqlcat._unused(wanted, stage.depths) %}
    {% if depth == stage.layers | length %}{% do stage.layers.append([]) %}{% endif %}
    {% do stage.layers[depth].append([sql, name]) %}
    {% do stage.columns.update({sql: name}) %}
    {% do stage.depths.update({name: depth + 1}) %}
  {% endif %}
  {% do return(stage.columns[sql]) %}
{% endmacro %}

{# The SQL for a hole. `known` starts as the encoder's options, and remembers each answer. #}
{% macro _resolved(plan, unit, stage, name, known) %}
  {% set d, given, suffix = plan.d, known.get(name), known.get('suffix', '') %}
  {% if given is not none and not given.startswith(':') %}
    {% do return(given) %}
  {% elif given %}
    {% set sql = sqlcat._resolved(plan, unit, stage, given[1:], dict(known, **{name: none})) %}
  {% elif name in d.statistics %}
    {% set sql = sqlcat._own(stage, sqlcat._statistic(plan, unit, stage, name, suffix)) %}
    {% if unit.feature.missing == 'skip' and not unit.pooled %}
      {# Skipped rows are in the totals, but their value is that of no rows at all. #}
      {% set sql = sqlcat._step(stage, 'own_' ~ name ~ suffix, "CASE WHEN kind = 'unseen' THEN 0 ELSE " ~ sql ~ ' END') %}
    {% endif %}
  {% elif name not in d.formulas %}
    {% set sql = sqlcat._leaf(plan, unit, stage, name, known) %}
  {% else %}
    {% set role, template = d.formulas[name] %}
    {% set holes = {} %}
    {% for hole in sqlcat._pieces(template)[1::2] | unique %}
      {% do holes.update({hole: sqlcat._statistic(plan, unit, stage, hole, suffix) if role == 'total'
        else sqlcat._resolved(plan, unit, stage, hole, known)}) %}
    {% endfor %}
    {% set sql = sqlcat._total(plan, stage, name ~ suffix, template, holes) if role == 'total' else sqlcat._fill(template, holes) %}
    {% set sql = sql if role == 'inline' else sqlcat._step(stage, name ~ suffix, sql) %}
  {% endif %}
  {% do known.update({name: sql}) %}
  {% do return(sql) %}
{% endmacro %}

{# Have the training rows counted for a statistic, and return its column. #}
{% macro _statistic(plan, unit, stage, name, suffix='') %}
  {% set d, column = plan.d, name if name == 'n' else name ~ suffix %}
  {% if column not in stage.sums %}
    {% set template = d.statistics[name][1 if plan.weight else 0] %}
    {% set x = unit.id ~ '_number' if unit.numeric else 'y' ~ suffix %}
    {% if unit.numeric %}{% do plan.inputs.update({x: unit.number}) %}{% endif %}
    {% if '_deviation' in template %}{% do plan.centres.update({x ~ '_centre': sqlcat._formula(d, 'centre', x=x)}) %}{% endif %}
    {% set deviation = '(' ~ x ~ ' - ' ~ x ~ '_centre)' %}
    {% set holes = {'x': x, 'y': x, 'x_deviation': deviation, 'y_deviation': deviation, 'weight': 'weight', 'counted': 'SIGN(weight)'} %}
    {% do stage.sums.update({column: sqlcat._fill(template, holes)}) %}
  {% endif %}
  {% do return(column) %}
{% endmacro %}

{# The holes that are neither options, statistics nor formulas. #}
{% macro _leaf(plan, unit, stage, name, known) %}
  {% set d, partition = plan.d, sqlcat._partition(stage.scope) %}
  {% if name == 'partition' %}
    {% do return(partition) %}
  {% elif name in ['kind', 'text'] %}
    {% do return('kind' if name == 'kind' else 'label') %}
  {% elif name.endswith('_quantile') %}
    {% do sqlcat._statistic(plan, unit, stage, 'n_y') %}
    {% set quantile = [known.q, name == 'overall_quantile'] %}
    {% if quantile not in stage.quantiles %}{% do stage.quantiles.append(quantile) %}{% endif %}
    {% set mean = 'SUM(quantile_sum_{0}) OVER ({1}) / NULLIF(SUM(quantile_n_{0}) OVER ({1}), 0)' if quantile[1]
      else 'quantile_sum_{0} / NULLIF(quantile_n_{0}, 0)' %}
    {% do return(sqlcat._step(stage, name, mean.format(stage.quantiles.index(quantile), partition))) %}
  {% elif name == 'top_position' %}
    {% do return("CASE WHEN kind = 'label' THEN " ~ sqlcat._leaf(plan, unit, stage, 'frequency_position', known) ~ ' END') %}
  {% elif name == 'sized_position' %}
    {% set k = sqlcat._step(stage, 'category_count', "SUM(CASE WHEN kind <> 'unseen' THEN 1 ELSE 0 END) OVER (" ~ partition ~ ')') %}
    {% do return(sqlcat._checked(d, sqlcat._leaf(plan, unit, stage, known.order ~ '_position', known), k ~ known.test, known.problem, k)) %}
  {% endif %}
  {% set order = ['CASE WHEN category < 0 THEN 1 ELSE 0 END', 'category'] %}
  {% if name == 'frequency_position' %}
    {% do order.insert(1, sqlcat._statistic(plan, unit, stage, 'n') ~ ' DESC') %}
  {% elif name == 'appearance_position' %}
    {% if not plan['keys'] %}{% do sqlcat._fail(unit.place, '`order` can be appearance only with a `key`.') %}{% endif %}
    {% do unit.update(first_seen=true) %}
    {% do order.insert(1, 'first_seen') %}
  {% endif %}
  {% set nth = 'ROW_NUMBER() OVER (' ~ (partition ~ ' ORDER BY ' ~ order | join(', ')) | trim ~ ')' %}
  {% do return(sqlcat._step(stage, name, "CASE WHEN kind <> 'unseen' THEN " ~ nth ~ ' - 1 END')) %}
{% endmacro %}

{% macro _running(sql, peers=[]) %}
  {% set window = sqlcat._partition(peers) ~ ' ORDER BY moment, adds ROWS BETWEEN UNBOUNDED PRECEDING AND CURRENT ROW' %}
  {% do return('SUM(' ~ sql ~ ') OVER (' ~ window | trim ~ ')') %}
{% endmacro %}

{% macro _in_category(stage, column) %}
  {% do return(sqlcat._step(stage, 'category_' ~ column, 'SUM(' ~ column ~ ') OVER (PARTITION BY category)')) %}
{% endmacro %}

{# A category's own statistic, as the scheme lets a row see it. #}
{% macro _own(stage, column) %}
  {% if stage.scheme == 'others' %}
    {% do return('(' ~ sqlcat._in_category(stage, column) ~ ' - ' ~ column ~ ' / alike)') %}
  {% elif stage.scheme == 'past' %}
    {% do return(sqlcat._step(stage, 'past_' ~ column, sqlcat._running(column, ['category']))) %}
  {% endif %}
  {% do return(column) %}
{% endmacro %}

{# A template's sum over categories. `columns` has the statistic for each of its holes. #}
{% macro _total(plan, stage, name, template, columns) %}
  {% set stored = sqlcat._fill(template, columns) %}
  {% set whole = 'SUM(' ~ stored ~ ') OVER (' ~ sqlcat._partition(stage.scope) ~ ')' %}
  {% if stage.scheme in ['whole', 'folds'] %}
    {% do return(whole) %}
  {% elif stored in stage.sums %}
    {% do return(sqlcat._running(stored) if stage.scheme == 'past' else whole ~ ' - ' ~ stored ~ ' / alike') %}
  {% endif %}
  {% set own, all = {}, {} %}
  {% for hole, column in columns.items() %}
    {% do own.update({hole: sqlcat._own(stage, column)}) %}
    {% if stage.scheme == 'others' %}{% do all.update({hole: sqlcat._in_category(stage, column)}) %}{% endif %}
  {% endfor %}
  {% if stage.scheme == 'past' %}
    {# A total moves by the change in its category's summand. #}
    {% set now = sqlcat._step(stage, 'own_' ~ name, sqlcat._fill(template, own)) %}
    {% set before = 'LAG(' ~ now ~ ') OVER (PARTITION BY category ORDER BY moment, adds)' %}
    {% do return(sqlcat._running(sqlcat._step(stage, 'change_in_' ~ name, now ~ ' - COALESCE(' ~ before ~ ', 0)'))) %}
  {% endif %}
  {% set order = sqlcat._view(plan, 'others') | join(', ') %}
  {% set nth = sqlcat._step(stage, 'nth', 'ROW_NUMBER() OVER (PARTITION BY category ORDER BY ' ~ order ~ ')') %}
  {% set swapped = 'SUM(CASE WHEN {0} = 1 THEN {1} ELSE 0 END) OVER () - ({1}) + ({2})' %}
  {% do return(swapped.format(nth, sqlcat._fill(template, all), sqlcat._fill(template, own))) %}
{% endmacro %}

{# What a row must match, besides its category, to find its values: column to the row's SQL. #}
{% macro _view(plan, scheme) %}
  {% set view = {} %}
  {% if scheme == 'folds' %}
    {% do view.update(fold='sqlcat_folds.sqlcat_fold_number') %}
  {% elif scheme == 'past' %}
    {% do view.update(moment=plan.moment) %}
  {% elif scheme == 'others' %}
    {% for target in plan.targets %}{% do view.update({'y' ~ target.suffix: target.sql}) %}{% endfor %}
    {% if plan.weight %}{% do view.update(weight=plan.weight) %}{% endif %}
  {% endif %}
  {% do return(view) %}
{% endmacro %}
