"""The types that hold a period's inputs, from parsed tables to data that is ready to reconcile."""
