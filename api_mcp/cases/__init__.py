"""Values from schemas, and the test cases for each endpoint."""
