"""Static facts about model code, shared by all rules. Never imports the code that it reads."""
