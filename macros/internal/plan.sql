{#
  A plan is one query as it is being built: what it reads from a row, and its units. A unit is a
  feature or a feature's parent. Encoders ask for values first, and the CTEs are written last.
#}

{% macro _plan(place, features, target, key, folds, time, weight, where, training) %}
  {% set d = sqlcat._language() %}
  {% do sqlcat._expect(place, 'features', features, features is mapping and features, 'a dict of name to encoder') %}
  {% do sqlcat._texts(place, 'features', features | list, 'named by text') %}
  {% do sqlcat._options(place, {'weight': weight, 'where': where}, {'weight': none, 'where': none}) %}
  {% set plan = {
    'd': d, 'place': place, 'features': features, 'training': training,
    'where': sqlcat._operand(where) if where else none, 'weight': none, 'keys': [],
    'units': [], 'inputs': {}, 'centres': {}, 'modes': [], 'guards': [],
  } %}
  {% for name in sqlcat._texts(place, 'key', key) %}
    {% do plan['keys'].append(sqlcat._cell(d, name)) %}
  {% endfor %}
  {% if weight %}
    {% set number = sqlcat._formula(d, 'as_number', x=sqlcat._cell(d, weight)) %}
    {% do plan.update(weight=number) %}
    {% do plan.inputs.update(weight=sqlcat._checked(d, number, number ~ ' >= 0', 'a weight is NULL or negative.')) %}
  {% endif %}
  {% do plan.update(sqlcat._targets(d, place, target)) %}
  {% do plan.update(sqlcat._scheme(d, place, plan['keys'], folds, time)) %}
  {% set deciding = {'key': sqlcat._texts(place, 'key', key), 'weight': [weight], 'time': [time.column if time is mapping else time], 'folds': [folds.column] if folds is mapping else []} %}
  {% do plan.update(fold_columns=(deciding.folds or deciding.key) if plan.scheme == 'folds' and place == 'encode' else []) %}
  {% for option, names in deciding.items() if plan.target and plan.target | lower in names | select | map('lower') %}
    {% do sqlcat._fail(place, '`' ~ option ~ '` cannot be the target, which would leak it.') %}
  {% endfor %}
  {% do return(plan) %}
{% endmacro %}

{% macro _cell(d, name) %}
  {% do return('sqlcat_source.' ~ sqlcat._identifier(d, name)) %}
{% endmacro %}

{# The target as a double, or one for each class. #}
{% macro _targets(d, place, target) %}
  {% if target is none %}{% do return({'target': none, 'positive': none, 'targets': []}) %}{% endif %}
  {% set given = target if target is mapping else {'column': target} %}
  {% do sqlcat._expect_text(place, 'target', given.get('column'), 'a column name') %}
  {% set target = sqlcat._options(place ~ ', target', given, {'column': none, 'positive': none, 'classes': none}) %}
  {% set x, targets = sqlcat._cell(d, target.column), [] %}
  {% if target.classes is not none %}
    {% if target.positive is not none %}{% do sqlcat._fail(place, 'give the target `positive` or `classes`, not both.') %}{% endif %}
    {% for class in sqlcat._categories(place, 'classes', target.classes) %}
      {% set y = sqlcat._formula(d, 'as_class', x=x, same=sqlcat._equals(d, [sqlcat._part(d, x)], class)) %}
      {% do targets.append({'suffix': '_' ~ loop.index0, 'class': class, 'sql': y}) %}
    {% endfor %}
  {% elif target.positive is not none %}
    {% set same = sqlcat._equals(d, [sqlcat._part(d, x)], [sqlcat._label(place, 'positive', target.positive)]) %}
    {% do targets.append({'suffix': '', 'class': none, 'sql': sqlcat._formula(d, 'as_class', x=x, same=same)}) %}
  {% else %}
    {% do targets.append({'suffix': '', 'class': none, 'sql': sqlcat._formula(d, 'as_target', x=x)}) %}
  {% endif %}
  {% do return({'target': target.column, 'positive': target.positive, 'targets': targets}) %}
{% endmacro %}

{# How a training row is kept from its own target. #}
{% macro _scheme(d, place, keys, folds, time) %}
  {% if time is not none %}
    {% set given = time if time is mapping else {'column': time} %}
    {% do sqlcat._expect_text(place, 'time', given.get('column'), 'a column name') %}
    {% set time = sqlcat._options(place ~ ', time', given, {'column': none, 'gap': 0}, own=['gap']) %}
    {% set moment, gap = sqlcat._cell(d, time.column), time.gap %}
    {% if gap is string %}
      {% set seconds = {'second': 1, 'minute': 60, 'hour': 3600, 'day': 86400, 'week': 604800} %}
      {% set duration = sqlcat._whole_match('([0-9]+) *(' ~ seconds | join('|') ~ ')s?', gap) %}
      {% do sqlcat._expect(place, 'gap', gap, duration, 'a number or a duration such as "7 days"') %}
      {% set moment = d.epoch_micros.format(moment) %}
      {% set gap = duration.group(1) | int * seconds[duration.group(2)] * 1000000 %}
    {% endif %}
    {% do sqlcat._check(place, 'gap', gap) %}
    {% do return({'scheme': 'past', 'moment': moment, 'gap': gap}) %}
  {% elif folds == 'leave_one_out' %}
    {% do return({'scheme': 'others'}) %}
  {% elif folds is mapping %}
    {% set name = sqlcat._options(place ~ ', folds', folds, {'column': none}).column %}
    {% do sqlcat._expect_text(place, 'folds', name, 'a number, leave_one_out or {column: name}') %}
    {% set own = sqlcat._part(d, sqlcat._cell(d, name)).text %}
    {% do return({'scheme': 'folds', 'folds': none, 'fold': 'COALESCE(' ~ own ~ ", '')"}) %}
  {% endif %}
  {% do sqlcat._check(place, 'folds', folds) %}
  {% do return({'scheme': 'folds', 'folds': folds | int, 'fold': sqlcat._fold(d, keys, folds, once=true) if keys else none}) %}
{% endmacro %}

{# A feature's options, and its encoders with theirs. #}
{% macro _feature(place, written) %}
  {% set defaults = dict(sqlcat._constants().feature, encode=none) %}
  {% set long = written is mapping and 'encode' in written %}
  {% set feature = sqlcat._options(place, written if long else {'encode': written}, defaults) %}
  {% set missing = feature.missing %}
  {% set known = missing | list == ['fill'] if missing is mapping else missing in ['category', 'skip', 'mode', 'error'] %}
  {% do sqlcat._expect(place, 'missing', missing, known, 'category, skip, mode, error or {fill: label}') %}
  {% if feature.sql and feature['from'] %}{% do sqlcat._fail(place, 'give `from` or `sql`, not both.') %}{% endif %}
  {% set encoders = [] %}
  {% for item in sqlcat._as_list(feature.encode) or [none] %}
    {% set single = item is string or (item is mapping and item | length == 1) %}
    {% do sqlcat._expect(place, 'encode', item, single, 'an encoder or {encoder: options}') %}
    {% set kind = item if item is string else item | first %}
    {% do encoders.append(sqlcat._encoder(place, kind, {} if item is string or item[kind] is none else item[kind])) %}
  {% endfor %}
  {% do return(dict(feature, encoders=encoders)) %}
{% endmacro %}

{% macro _encoder(place, kind, given) %}
  {% set known = sqlcat._encoders() %}
  {% if kind not in known %}
    {% do sqlcat._fail(place, 'there is no encoder `' ~ kind ~ '`. Choose from ' ~ known | join(', ') ~ '. ' ~ sqlcat._elsewhere()) %}
  {% endif %}
  {% set place, traits = place ~ ', ' ~ kind, known[kind].traits %}
  {# Columns are fixed before any data is read, so `size` says how many categories to allow for. #}
  {% set sized = kind == 'one_hot' or ('positional' in traits and kind != 'ordinal') %}
  {% set defaults = dict(known[kind].options, **({'size': none} if sized else {})) %}
  {% set options = sqlcat._options(place, given, defaults, own=[] if 'number_target' in traits else ['smooth']) %}
  {% do return(dict(options, kind=kind, place=place, traits=traits)) %}
{% endmacro %}

{# Add a unit. `name` is also its column, unless the feature says otherwise. #}
{% macro _unit(plan, name, stem, feature) %}
  {% set d, place = plan.d, plan.place ~ ', feature "' ~ name ~ '"' %}
  {% set traits = [] %}
  {% for encoder in feature.encoders %}{% do traits.extend(encoder.traits) %}{% endfor %}
  {% set unit = {
    'name': name, 'stem': stem, 'place': place, 'feature': feature, 'stages': {}, 'parts': [],
    'id': sqlcat._unused('f_' ~ stem[:20], plan.units | map(attribute='id') | list),
    'pooled': feature.top or feature.min_count or feature.min_share,
    'supervised': 'supervised' in traits, 'numeric': 'numeric' in traits,
  } %}
  {% do plan.units.append(unit) %}
  {% if feature.sql and plan.target %}{% do sqlcat._refuse_target_in_sql(plan, place, feature.sql) %}{% endif %}
  {% set cells = [sqlcat._operand(feature.sql)] if feature.sql else [] %}
  {% for column in sqlcat._texts(place, 'from', feature['from'] or name) if not feature.sql %}
    {% if plan.target and column | lower == plan.target | lower %}
      {% do sqlcat._fail(place, 'it reads the target, which would leak it.') %}
    {% endif %}
    {% do cells.append(sqlcat._cell(d, column)) %}
  {% endfor %}
  {% if unit.supervised %}{% do sqlcat._refuse_label_in_one_fold(plan, unit) %}{% endif %}
  {% if unit.numeric %}
    {% for option, default in sqlcat._constants().feature.items() if option not in ['from', 'sql'] and feature[option] != default %}
      {% do sqlcat._fail(place, '`' ~ option ~ '` is for labels, and this feature reads a number.') %}
    {% endfor %}
    {% if cells | length > 1 or traits.count('numeric') < feature.encoders | length %}
      {% do sqlcat._fail(place, '`fill` and `standardize` read one number. Give them a feature of their own.') %}
    {% endif %}
    {% do unit.update(number=sqlcat._formula(d, 'as_number', x=cells[0])) %}
    {% do return(unit) %}
  {% endif %}
  {% for cell in cells %}
    {% set part = sqlcat._cleaned(d, place, cell, feature) %}
    {% if feature.missing == 'mode' %}
      {% set cte = 'sqlcat_' ~ unit.id ~ '_mode_' ~ loop.index %}
      {% do plan.modes.append([cte, part]) %}
      {% set part = sqlcat._part(d, 'COALESCE(' ~ part.value ~ ', ' ~ cte ~ '.sqlcat_mode)', part.order) %}
    {% endif %}
    {% do unit.parts.append(part) %}
  {% endfor %}
  {% do unit.update(text=sqlcat._text(d, unit.parts)) %}
  {% do return(unit) %}
{% endmacro %}

{# What every feature's encoders would like to output. #}
{% macro _outputs(plan) %}
  {% set stems, outputs = sqlcat._stems(plan.features | list), [] %}
  {% for name, written in plan.features.items() %}
    {% set feature = sqlcat._feature(plan.place ~ ', feature "' ~ name ~ '"', written) %}
    {% set unit = sqlcat._unit(plan, name, stems[name], feature) %}
    {% for encoder in feature.encoders %}
      {% do outputs.extend(sqlcat._under_unseen_policy(plan, unit, encoder, sqlcat._encoded(plan, unit, encoder))) %}
    {% endfor %}
  {% endfor %}
  {% do return(outputs) %}
{% endmacro %}

{% macro _under_unseen_policy(plan, unit, encoder, outputs) %}
  {% set d, policy = plan.d, unit.feature.unseen %}
  {% if policy == 'neutral' or 'stateless' in encoder.traits %}{% do return(outputs) %}{% endif %}
  {% set listed = sqlcat._listed(unit, encoder) %}
  {% set seen = sqlcat._among(d, unit.parts, listed) if listed else sqlcat._value(plan, unit, 'kind') ~ " <> 'unseen'" %}
  {% if policy == 'error' %}
    {% set problem = unit.place ~ ' has a label that it has not seen, and its `unseen` is `error`.' %}
    {% do plan.guards.append(sqlcat._require(d, seen, problem, unit.text)) %}
  {% else %}
    {% for output in outputs %}{% do output.update(sql='CASE WHEN ' ~ seen ~ ' THEN ' ~ output.sql ~ ' END') %}{% endfor %}
  {% endif %}
  {% do return(outputs) %}
{% endmacro %}
