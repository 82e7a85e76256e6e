"""Stand-ins for models, servers and corpora, which the tests and the benchmarks share.

They can show that the pipeline does its steps. They show nothing about voices or gates.
"""
