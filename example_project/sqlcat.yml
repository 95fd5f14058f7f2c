encodings:
  churn_features:
    spec: spec.yml
    fit: churn.fit.json
    ref: new_customers
    learn_from: customers
