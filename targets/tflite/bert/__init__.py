"""BERT text classifiers, as the BertNLClassifier library runs them."""
