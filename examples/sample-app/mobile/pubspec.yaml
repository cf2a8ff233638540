name: helpdesk_mobile
publish_to: none
environment:
  sdk: ^3.0.0
dependencies:
  http: ^1.2.0
