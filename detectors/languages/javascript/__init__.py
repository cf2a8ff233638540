"""JavaScript and TypeScript, also inside Vue and Svelte files."""
