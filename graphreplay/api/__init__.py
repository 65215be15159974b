"""Graph and Prepared, and the pipeline that compiles their queries."""
