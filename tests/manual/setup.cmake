cubist_test_examples(${suite} docs/tutorial.md tutorial.inc)
