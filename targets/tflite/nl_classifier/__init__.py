"""Word-vector text classifiers, as the NLClassifier library runs them."""
