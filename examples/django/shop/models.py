from __future__ import annotations

from django.db import models


class Note(models.Model):
    owner: models.CharField[str, str] = models.CharField(max_length=150)
    slug: models.SlugField[str, str] = models.SlugField(unique=True)


class Product(models.Model):
    name: models.CharField[str, str] = models.CharField(max_length=100)
