{{ sqlcat.test_max_unseen_share(ref('new_customers'), 'city', learn_from=ref('customers'), max_share=0.2) }}
