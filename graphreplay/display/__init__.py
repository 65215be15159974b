"""Tables and pictures for notebooks. Only `text` is imported before something is shown."""
