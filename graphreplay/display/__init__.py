"""Tables and pictures for notebooks. None of it is imported before something is shown."""
