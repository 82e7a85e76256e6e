"""The Prefect server of a build, and serving the flows as deployments."""
