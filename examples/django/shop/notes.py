"""Forms behind a login. guardproof.toml tries them."""

from django.conf import settings
from django.contrib.auth.decorators import login_required
from django.contrib.auth.views import redirect_to_login
from django.http import HttpRequest, HttpResponse, HttpResponseForbidden
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST

from shop.models import Note


@login_required
def own(request: HttpRequest) -> HttpResponse:
    owner = request.user.get_username()
    if request.method == "POST":
        Note.objects.create(owner=owner, slug=request.POST["slug"])
        return redirect("/notes")
    return render(request, "notes.html", {"notes": Note.objects.filter(owner=owner)})


@require_POST
def delete(request: HttpRequest, slug: str) -> HttpResponse:
    note = get_object_or_404(Note, slug=slug)
    is_allowed = request.user.get_username() == note.owner or settings.FAULT == "no-check"
    if is_allowed or settings.FAULT == "late-check":
        note.delete()
    if is_allowed:
        return redirect("/notes")
    if settings.FAULT != "no-alarm":
        with (settings.FOLDER / "security.log").open("a") as log:
            print(f"denied user={request.user} request={request.headers.get('X-Request-Id')}", file=log)
    return HttpResponseForbidden() if request.user.is_authenticated else redirect_to_login(request.path)
