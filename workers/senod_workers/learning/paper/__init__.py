"""The methods and the protocol of the Bayesian surprise paper, as baselines. The daemon runs none of them."""
