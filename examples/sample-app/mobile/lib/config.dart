class Config {
  static const String baseUrl = 'http://127.0.0.1:8077/api';
}
