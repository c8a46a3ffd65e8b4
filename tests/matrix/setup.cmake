foreach(page matrices async tiles)
  cubist_test_examples(${suite} docs/${page}.md ${page}_examples.inc)
endforeach()
