"""Spring Security."""
