"""A WSGI application."""


def application(environ, start_response):
    start_response("200 OK", [])
    return [b"served"]
