{# The columns that each encoder makes of a row, as `_wanted` items. #}

{% macro _encoded(plan, unit, encoder) %}
  {% set d, kind = plan.d, encoder.kind %}
  {% if 'supervised' in encoder.traits %}
    {% do return(sqlcat._supervised(plan, unit, encoder)) %}
  {% elif kind == 'one_hot' and encoder.categories is none %}
    {% do return(sqlcat._learned_flags(plan, unit, encoder)) %}
  {% elif 'named_by_label' in encoder.traits %}
    {% do return(sqlcat._listed_flags(d, unit, encoder)) %}
  {% elif kind == 'ordinal' %}
    {% set sql = sqlcat._ordinal(plan, unit, encoder) %}
  {% elif 'positional' in encoder.traits %}
    {% do return(sqlcat._position_codes(plan, unit, encoder)) %}
  {% elif kind == 'hash' %}
    {% set sql = d.integer.format(sqlcat._formula(d, 'hash', text=unit.text, buckets=encoder.buckets | int)) %}
    {% if encoder.flags %}{% do return(sqlcat._numbered_flags(d, unit, encoder, sql, encoder.buckets)) %}{% endif %}
  {% elif kind == 'count' %}
    {% set sql = sqlcat._count(plan, unit, encoder) %}
  {% elif kind == 'frequency' %}
    {% set sql = sqlcat._value(plan, unit, 'frequency_value', learns='counts') %}
  {% elif kind == 'category' and unit.pooled %}
    {% set sql = sqlcat._formula(d, 'category', rare_name=sqlcat._value(plan, unit, 'rare_name_value'), text=unit.text) %}
  {% elif kind == 'category' %}
    {% set sql = unit.text %}
  {% elif kind == 'fill' %}
    {% set filler = sqlcat._value(plan, unit, 'mean_value') if encoder.value is none else sqlcat._number(d, encoder.value) %}
    {% set sql = sqlcat._formula(d, 'fill', x=unit.number, mean=filler) %}
  {% elif kind == 'standardize' %}
    {% set mean, scale = sqlcat._value(plan, unit, 'mean_value'), sqlcat._value(plan, unit, 'scale_value') %}
    {% set sql = sqlcat._formula(d, 'standardize_filled' if encoder.fill else 'standardize', x=unit.number, mean=mean, scale=scale) %}
  {% else %}
    {% do sqlcat._fail(encoder.place, 'the macros do not have this encoder. ' ~ sqlcat._elsewhere()) %}
  {% endif %}
  {% do return([sqlcat._wanted(unit, encoder, sql)]) %}
{% endmacro %}

{% macro _count(plan, unit, encoder) %}
  {% set d, count = plan.d, sqlcat._value(plan, unit, 'count_value', learns='counts') %}
  {% if encoder.exclude_self and plan.training and plan.scheme != 'past' %}
    {% set own = plan.weight or 1 %}
    {% set own = 'CASE WHEN ' ~ plan.where ~ ' THEN ' ~ own ~ ' ELSE 0 END' if plan.where else own %}
    {% set count = sqlcat._formula(d, 'count_of_others', count=count, own=own) %}
  {% endif %}
  {% do return(count if plan.weight else d.integer.format(count)) %}
{% endmacro %}

{# The encoder's own vocabulary, if it lists one. #}
{% macro _listed(unit, encoder) %}
  {% set width, order = unit.parts | length, encoder.get('order', 'sorted') %}
  {% if encoder.get('categories') is not none %}
    {% do return(sqlcat._categories(encoder.place, 'categories', encoder.categories, width)) %}
  {% elif order is string %}
    {% set known = order in ['sorted', 'frequency', 'appearance'] %}
    {% do sqlcat._expect(encoder.place, 'order', order, known, 'sorted, frequency, appearance or a list of labels') %}
    {% do return(none) %}
  {% endif %}
  {% set numbered = order is mapping and encoder.kind == 'ordinal' %}
  {% do return(sqlcat._categories(encoder.place, 'order', order | list if numbered else order, width)) %}
{% endmacro %}

{% macro _listed_flags(d, unit, encoder) %}
  {% set categories, drop, outputs = sqlcat._listed(unit, encoder), encoder.get('drop'), [] %}
  {% if not categories or encoder.top or encoder.get('size') %}
    {% do sqlcat._fail(encoder.place, 'it needs `categories`, with no `top` or `size` beside them.') %}
  {% elif drop == 'most_frequent' %}
    {% do sqlcat._fail(encoder.place, 'with `categories`, `drop` is first or if_binary. List the label to drop first.') %}
  {% endif %}
  {% for category in categories[1 if drop == 'first' or (drop and categories | length == 2) else 0:] %}
    {% if encoder.kind == 'one_hot' %}
      {% set flag = d.flag_if.format(sqlcat._equals(d, unit.parts, category)) %}
    {% else %}
      {% set mark = encoder.delimiter %}
      {% set flag = sqlcat._formula(d, 'multi_hot', text=unit.text, mark=sqlcat._string(d, mark),
        padded=sqlcat._string(d, ' *[' ~ mark ~ '] *'), item=sqlcat._string(d, mark ~ category[0] ~ mark)) %}
    {% endif %}
    {% do outputs.append(sqlcat._wanted(unit, encoder, flag, category=category)) %}
  {% endfor %}
  {% do return(outputs) %}
{% endmacro %}

{% macro _numbered_flags(d, unit, encoder, number, count, suffix='{0}') %}
  {% do sqlcat._check_width(encoder.place, count) %}
  {% set outputs = [] %}
  {% for j in range(count | int) %}
    {% set name = j if suffix == '{0}' else suffix.format(j, j + 1) %}
    {% do outputs.append(sqlcat._wanted(unit, encoder, d.flag_if.format(number ~ ' = ' ~ j), name)) %}
  {% endfor %}
  {% do return(outputs) %}
{% endmacro %}

{# Flags named by position, since no label is known when the columns are fixed. #}
{% macro _learned_flags(plan, unit, encoder) %}
  {% set d, drop = plan.d, encoder.drop %}
  {% if (encoder.top is none) == (encoder.size is none) %}
    {% do sqlcat._fail(encoder.place, 'it needs one of `categories`, `top` and `size`, since its columns are fixed before any data is read.') %}
  {% elif drop == 'most_frequent' and not encoder.top %}
    {% do sqlcat._fail(encoder.place, '`drop` can be most_frequent only with `top`.') %}
  {% endif %}
  {% if encoder.top %}
    {% set rank = sqlcat._value(plan, unit, 'top_position') %}
    {% set outputs = sqlcat._numbered_flags(d, unit, encoder, rank, encoder.top, 'top_{1}') %}
  {% else %}
    {% set position = sqlcat._learned_position(plan, unit, encoder, 'sorted') %}
    {% set outputs = sqlcat._numbered_flags(d, unit, encoder, position, encoder.size) %}
  {% endif %}
  {% do return(outputs[1:] if drop and (drop != 'if_binary' or outputs | length == 2) else outputs) %}
{% endmacro %}

{# The row's position. The query fails if the categories do not suit the encoder's `size`. #}
{% macro _learned_position(plan, unit, encoder, order) %}
  {% set exact = 'contrast' in encoder.traits %}
  {% set problem = encoder.place ~ ' has `size` ' ~ encoder.size ~ ', and needs '
    ~ ('exactly' if exact else 'at most') ~ ' that many categories.' %}
  {% set test = (' IN (0, {})' if exact else ' <= {}').format(encoder.size | int) %}
  {% do return(sqlcat._value(plan, unit, 'sized_position', {'order': order, 'test': test, 'problem': problem})) %}
{% endmacro %}

{% macro _ordinal(plan, unit, encoder) %}
  {% set d, listed, start = plan.d, sqlcat._listed(unit, encoder), encoder.start | int %}
  {% if not listed %}
    {% set options = {
      'sorted_position': ':' ~ encoder.order ~ '_position' if encoder.order != 'sorted' else none,
      'start': sqlcat._number(d, start), 'unseen': sqlcat._number(d, [start, 0] | min - 1),
    } %}
    {% do return(d.integer.format(sqlcat._value(plan, unit, 'ordinal_value', options))) %}
  {% endif %}
  {% set codes = (encoder.order.values() if encoder.order is mapping else range(start, start + listed | length)) | list %}
  {% set written, fractions = [], [] %}
  {% for code in codes %}
    {% do sqlcat._expect(encoder.place, 'order', code, code is number and code is not boolean, 'numbered with numbers') %}
    {% do written.append(sqlcat._number(d, code)) %}
    {% do fractions.append(code % 1) %}
  {% endfor %}
  {% set unseen = sqlcat._number(d, codes | min - 1 if -1 in codes else -1) %}
  {% set type = d.double if fractions | max else d.integer %}
  {% do return(type.format(sqlcat._choose(d, unit.parts, listed, written, unseen))) %}
{% endmacro %}

{# The encoders that are a function of position `i` among `k` categories. #}
{% macro _position_codes(plan, unit, encoder) %}
  {% set d, listed, codes = plan.d, sqlcat._listed(unit, encoder), [] %}
  {% if (listed is none) == (encoder.size is none) %}
    {% do sqlcat._fail(encoder.place, 'it needs either a list in `order` or `size`, the number of categories, since its columns are fixed before any data is read.') %}
  {% endif %}
  {% set k = listed | length if listed else encoder.size | int %}
  {% set i = sqlcat._choose(d, unit.parts, listed, range(k), 'NULL') if listed
    else sqlcat._learned_position(plan, unit, encoder, encoder.order) %}
  {% if 'digits' in encoder.traits %}
    {% set base = encoder.get('base', 2) | int %}
    {% for power in range(31) | reverse if base ** power <= k %}
      {% do codes.append(sqlcat._formula(d, encoder.kind, code='(' ~ i ~ ' + 1)', base=base, place=base ** power)) %}
    {% endfor %}
  {% elif encoder.kind == 'polynomial' %}
    {% do codes.extend(sqlcat._polynomials(d, encoder, i, k)) %}
  {% else %}
    {% do sqlcat._check_width(encoder.place, k) %}
    {% set contrast = 'contrast' in encoder.traits %}
    {% for j in range(k - 1 if contrast else k) %}
      {% set code = sqlcat._formula(d, encoder.kind, i=i, j=j, k=k) %}
      {% do codes.append(d.double.format(code) if contrast else code) %}
    {% endfor %}
  {% endif %}
  {% set outputs = [] %}
  {% for code in codes %}{% do outputs.append(sqlcat._wanted(unit, encoder, code, loop.index0)) %}{% endfor %}
  {% do return(outputs) %}
{% endmacro %}

{# Gram polynomials by their recurrence. Their coefficients depend on k, so cannot be generated. #}
{% macro _polynomials(d, encoder, i, k) %}
  {% set degree, most = [encoder.degree or k, k - 1] | min | int, sqlcat._constants().most_degrees %}
  {% if degree > most %}
    {% do sqlcat._fail(encoder.place, 'on ' ~ k ~ ' categories it needs `degree`, at most ' ~ most ~ '.') %}
  {% endif %}
  {% set x = '(' ~ d.double.format('2 * ' ~ i ~ ' - ' ~ (k - 1)) ~ ' / 2)' %}
  {% set terms, codes = namespace(before=[1], current=[0, 1], norm=k), [] %}
  {% for n in range(1, degree + 1) %}
    {% set beta = n * n * (k * k - n * n) / (4 * (4 * n * n - 1)) %}
    {% set terms.norm = terms.norm * beta %}
    {% set horner, next = namespace(sql=''), [] %}
    {% for c in terms.current | reverse %}
      {% set c = sqlcat._number(d, c / terms.norm ** 0.5) %}
      {% set horner.sql = c if loop.first else '(' ~ horner.sql ~ ' * ' ~ x ~ ' + ' ~ c ~ ')' %}
    {% endfor %}
    {% do codes.append('COALESCE(' ~ horner.sql ~ ', 0)') %}
    {% for shifted, older in zip([0] + terms.current, terms.before + [0, 0]) %}
      {% do next.append(shifted - beta * older) %}
    {% endfor %}
    {% set terms.before, terms.current = terms.current, next %}
  {% endfor %}
  {% do return(codes) %}
{% endmacro %}
