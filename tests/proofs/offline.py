"""A way out that leads nowhere, for tests whose addresses are made up or generated."""

import httpx2

from wakeful.manifest.providers import MODEL_PROVIDERS
from wakeful.models.endpoints import variable
from wakeful.net import Net


class OfflineNet(Net):
    """Looks nothing up. Only `site` is really asked; `answer` gives the reply of every other address."""

    def __init__(self, site=None, answer=lambda request: httpx2.Response(200, json={})):
        self.wire = httpx2.HTTPTransport(verify=False)

        def send(request):
            is_site = site and request.url.netloc.decode() == site.host
            return self.wire.handle_request(request) if is_site else _streamed(answer(request))

        super().__init__(
            [site.host] if site else [], lambda *_: ["93.184.216.34"], httpx2.MockTransport(send)
        )

    def async_transport(self, **options):
        return super().async_transport(**options, inner=httpx2.MockTransport(_no_server))


def _streamed(response):
    stream = httpx2.ByteStream(response.content)
    return httpx2.Response(response.status_code, headers=response.headers, stream=stream)


def _no_server(_):
    return httpx2.Response(404, stream=httpx2.ByteStream(b""))


def cut_off(world, model_server, net):
    """Whatever model or address a request names, only the test's own servers hear of it."""
    world.change(net=net, scripts=None)
    world.environ.update(
        {variable(provider, "BASE_URL"): model_server.base_url for provider in MODEL_PROVIDERS}
    )
