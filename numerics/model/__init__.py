"""A nonlinear model, its endpoints, its records, and the schedule of events that they make."""
