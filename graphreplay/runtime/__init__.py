"""Running compiled queries: parameters, launches, buffer growth, batches and profiling."""
