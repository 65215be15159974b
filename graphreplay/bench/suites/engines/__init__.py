"""The engines that the suites time. Each imports its library only when it is made."""
