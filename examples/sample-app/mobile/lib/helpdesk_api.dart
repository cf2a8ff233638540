import 'dart:convert';

import 'package:http/http.dart' as http;

import 'config.dart';

class HelpdeskApi {
  String? _token;

  Map<String, String> get _headers => {
        'Content-Type': 'application/json',
        if (_token != null) 'Authorization': 'Bearer $_token',
      };

  Future<void> login(String email, String password) async {
    final response = await http.post(
      Uri.parse('${Config.baseUrl}/auth/login'),
      headers: _headers,
      body: jsonEncode({'email': email, 'password': password}),
    );
    _token = _decode(response)['access_token'] as String;
  }

  Future<dynamic> profile() => _get('/auth/me');

  Future<dynamic> tickets() => _get('/tickets');

  Future<dynamic> ticket(int ticketId) => _get('/tickets/$ticketId');

  Future<dynamic> openTicket(String subject, String description) =>
      _post('/tickets', {'subject': subject, 'description': description});

  Future<void> deleteTicket(int ticketId) async {
    await http.delete(Uri.parse('${Config.baseUrl}/tickets/$ticketId'), headers: _headers);
  }

  Future<dynamic> comments(int ticketId) => _get('/tickets/$ticketId/comments');

  Future<dynamic> addComment(int ticketId, String text) => _post('/tickets/$ticketId/comments', {'text': text});

  Future<dynamic> articles() => _get('/articles');

  Future<dynamic> relatedArticles(int articleId) => _get('/articles/$articleId/related');

  Future<dynamic> invoices() => _get('/invoices');

  Future<dynamic> invoice(int invoiceId) => _get('/invoices/$invoiceId');

  Future<dynamic> _get(String path) async {
    return _decode(await http.get(Uri.parse('${Config.baseUrl}$path'), headers: _headers));
  }

  Future<dynamic> _post(String path, Map<String, dynamic> body) async {
    return _decode(await http.post(Uri.parse('${Config.baseUrl}$path'), headers: _headers, body: jsonEncode(body)));
  }

  dynamic _decode(http.Response response) {
    if (response.statusCode >= 400) {
      throw http.ClientException('The helpdesk answered ${response.statusCode}', response.request?.url);
    }
    return jsonDecode(response.body);
  }
}
