"""What the floors below the engine need in order to work."""

from dataclasses import dataclass

from relevo.base.config_cache import ConfigCache
from relevo.base.database import Database
from relevo.base.keys import Cipher
from relevo.base.settings import Settings


@dataclass
class Store:
    settings: Settings
    db: Database
    cipher: Cipher  # The service key: wraps queues' keys and seals secrets that belong to no queue.
    cache: ConfigCache
