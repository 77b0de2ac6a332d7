# Each chapter is added here by the generator's rules.
