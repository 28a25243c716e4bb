"""Makes the tables, the users and one product, and then serves."""

import os

from django.contrib.auth import get_user_model
from django.core.management import call_command
from django.core.wsgi import get_wsgi_application
from django.db import connections


def fill() -> None:
    from shop.models import Product

    call_command("migrate", run_syncdb=True, verbosity=0)
    Product.objects.get_or_create(pk=1)
    for name in ["alice", "bob"]:
        user, _ = get_user_model().objects.get_or_create(username=name)
        user.set_password(f"{name}-example")
        user.save()
    # Each worker opens its own.
    connections.close_all()


os.environ["DJANGO_SETTINGS_MODULE"] = "shop.settings"
application = get_wsgi_application()
fill()
