"""Hand out jobs: wake workers through the broker, and serve the job API."""
