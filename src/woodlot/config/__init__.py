"""An estimator's parameters as a frozen configuration, and the plan that follows from one."""
