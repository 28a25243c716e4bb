"""Cached pages. cache.toml tries them."""

import time
from collections.abc import Callable

from django.conf import settings
from django.contrib.auth.decorators import login_required
from django.core.cache import cache
from django.db import transaction
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404
from django.utils.html import escape
from django.views.decorators.http import require_POST

from shop.models import Product

worker_memory: dict[str, str] = {}


def cached(key: str, read: Callable[[], str]) -> HttpResponse:
    if settings.FAULT == "versions":
        key += f":{cache.get('version', 0)}"
    text = worker_memory.get(key) or cache.get(key)
    if text is None:
        text = read()
        cache.set(key, text)
        # A write may have committed, and cleared the cache, since we read.
        if read() != text:
            cache.delete(key)
    if settings.FAULT == "local-tier":
        worker_memory[key] = text
    return HttpResponse(text)


def page(*products: Product) -> str:
    """Long enough for the compressor to shrink."""
    return "".join(f"<h1>{escape(product.name)}</h1>{'<p>Fresh every day.</p>' * 20}" for product in products)


def detail(request: HttpRequest, number: int) -> HttpResponse:
    return cached(f"product:{number}", lambda: page(get_object_or_404(Product, pk=number)))


def listing(request: HttpRequest) -> HttpResponse:
    return cached("listing", lambda: page(*Product.objects.all()))


def invalidate(number: int) -> None:
    worker_memory.clear()
    if settings.FAULT == "versions":
        cache.set("version", time.time_ns(), None)
    elif settings.FAULT == "flush":
        cache.clear()
    else:
        cache.delete_many([f"product:{number}"] + ([] if settings.FAULT == "forgotten-view" else ["listing"]))


@require_POST
@login_required
def rename(request: HttpRequest, number: int) -> HttpResponse:
    with transaction.atomic():
        Product.objects.filter(pk=number).update(name=request.POST["name"])
        if settings.FAULT == "race":
            invalidate(number)
            # The rest of a slow transaction.
            time.sleep(0.5)
        else:
            transaction.on_commit(lambda: invalidate(number))
    return HttpResponse()
