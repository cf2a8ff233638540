"""The languages and frameworks. Each is imported only if the project has files of its language."""

# name: (class, suffixes)
LANGUAGES = {
    "javascript": ("languages.javascript.language:JavaScript", ".js .mjs .cjs .jsx .ts .mts .cts .tsx .vue .svelte"),
}

# (language, class). Hooks are offered in this order.
FRAMEWORKS = [
    ("javascript", "servers.express:Express"),
]
