"""One compile in a worker process, from the recipe to an outcome and its saved files."""
