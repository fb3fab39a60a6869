"""The API describes itself here: in an OpenAPI document, and on the page /docs."""
