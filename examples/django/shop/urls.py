from django.contrib.auth.views import LoginView
from django.urls import path

from shop import notes, products

urlpatterns = [
    path("login", LoginView.as_view(template_name="login.html")),
    path("notes", notes.own),
    path("notes/<slug>/delete", notes.delete),
    path("products", products.listing),
    path("products/<int:number>", products.detail),
    path("products/<int:number>/rename", products.rename),
]
