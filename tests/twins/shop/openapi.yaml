openapi: 3.0.3
info: {title: Shop, version: "1"}
paths:
  /api/opening-hours:
    get:
      responses:
        "200":
          description: When the shop is open.
          content:
            application/json:
              schema:
                type: object
                required: [opens, closes]
                properties:
                  opens: {type: integer}
                  closes: {type: integer}
