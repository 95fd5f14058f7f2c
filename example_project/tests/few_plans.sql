-- A generic test is a macro too. Called so, it is the same in every version of dbt.
{{ sqlcat.test_max_cardinality(ref('new_customers'), 'plan', max_labels=10) }}
