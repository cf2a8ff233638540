"""The languages and frameworks. Each is imported only if the project has files of its language."""

# name: (class, suffixes)
LANGUAGES = {
    "javascript": ("languages.javascript.language:JavaScript", ".js .mjs .cjs .jsx .ts .mts .cts .tsx .vue .svelte"),
    "dart": ("languages.dart:Dart", ".dart"),
    "java": ("languages.java:Java", ".java"),
    "kotlin": ("languages.kotlin:Kotlin", ".kt"),
    "python": ("languages.python:Python", ".py"),
    "swift": ("languages.swift:Swift", ".swift"),
}

# (language, class). Hooks are offered in this order.
FRAMEWORKS = [
    ("javascript", "servers.express:Express"),
    ("javascript", "servers.fastify:Fastify"),
    ("javascript", "servers.koa:Koa"),
    ("javascript", "servers.hono:Hono"),
    ("javascript", "servers.nest.controllers:Nest"),
    ("javascript", "servers.nextjs:NextJs"),
    ("javascript", "schemas.fluent:FluentSchemas"),
    ("javascript", "schemas.class_validator:ClassValidator"),
    ("javascript", "schemas.express_validator:ExpressValidator"),
    ("python", "servers.fastapi:FastApi"),
    ("python", "servers.flask:Flask"),
    ("python", "servers.django:Django"),
    ("python", "servers.python.overrides:Overrides"),
    ("python", "schemas.marshmallow:Marshmallow"),
    ("python", "schemas.serializers:Serializers"),
    ("python", "schemas.pydantic:Pydantic"),
    # Clients come after servers, which have the first claim on `api.get("/x")`.
    ("javascript", "clients.forms:Forms"),
    ("javascript", "clients.fetch:Fetch"),
    ("javascript", "clients.axios:Axios"),
    ("javascript", "clients.angular:Angular"),
    ("javascript", "clients.apisauce:Apisauce"),
    ("javascript", "clients.jquery:JQuery"),
    ("javascript", "clients.ky:Ky"),
    ("javascript", "clients.ofetch:Ofetch"),
    ("javascript", "clients.superagent:Superagent"),
    ("javascript", "clients.swr:Swr"),
    ("javascript", "clients.rtk_query:RtkQuery"),
    ("javascript", "clients.wrappers:Wrappers"),
    ("dart", "clients.dart_http:DartHttp"),
    ("dart", "clients.dio:Dio"),
    ("dart", "clients.retrofit_dart:RetrofitDart"),
    ("dart", "clients.chopper:Chopper"),
    ("dart", "clients.wrappers:Wrappers"),
    ("kotlin", "clients.retrofit:Retrofit"),
    ("java", "clients.retrofit:Retrofit"),
    ("swift", "clients.alamofire:Alamofire"),
    ("swift", "clients.swift_routers:SwiftRouters"),
    ("swift", "clients.wrappers:Wrappers"),
]
