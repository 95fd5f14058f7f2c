version: 2

models:
  - name: macro_train
    description: Customers' features for training, with out-of-fold target encodings.
    config:
      materialized: table
    columns:
      - name: customer_id
        data_tests: [unique]
  - name: macro_score
    description: New customers' features, learned from the training customers.
    config:
      materialized: table
    columns:
      - name: city_target
        data_tests: [not_null]
  - name: macro_inline
    description: New customers' codes from the inline macros.
