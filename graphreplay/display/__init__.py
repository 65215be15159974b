"""Tables and pictures for notebooks. Nothing here is imported until something is shown."""
