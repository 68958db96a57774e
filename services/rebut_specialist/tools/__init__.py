"""The tools that the loop offers a model. A tool is a class: its docstring and fields are what the model is shown."""
