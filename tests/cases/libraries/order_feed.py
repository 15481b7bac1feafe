"""Stream a large XML file of orders and add up their amounts."""

import sys
import tempfile
import time

from lxml import etree

with tempfile.TemporaryFile() as feed:
    feed.write(b"<orders>")
    for number in range(240_000):
        feed.write(b'<order id="%d"><sku>A-%d</sku><amount>7.5</amount></order>' % (number, number))
    feed.write(b"</orders>")
    feed.seek(0)
    total = 0.0
    for count, (_, order) in enumerate(etree.iterparse(feed, tag="order")):
        total += float(order.findtext("amount"))
        if "--fixed" in sys.argv:
            order.clear()
            while order.getprevious() is not None:
                del order.getparent()[0]
        if count % 200 == 0:
            time.sleep(0.01)
print(total)
