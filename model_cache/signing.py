"""Packs a model's files into a signed CRX3."""

import tempfile
import zipfile
from pathlib import Path

from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec, rsa

from model_cache.crx import SigningKey, write_crx
from model_cache.durable import replacing, write_file
from model_cache.errors import Refused


def create_key(path: Path) -> None:
    key = ec.generate_private_key(ec.SECP256R1())
    form = serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8
    write_file(path, key.private_bytes(*form, serialization.NoEncryption()), 0o600)


def read_key(path: Path) -> SigningKey:
    try:
        key = serialization.load_pem_private_key(path.read_bytes(), password=None)
    except (ValueError, TypeError, UnsupportedAlgorithm):
        key = None
    if isinstance(key, rsa.RSAPrivateKey):
        return key
    if isinstance(key, ec.EllipticCurvePrivateKey) and isinstance(key.curve, ec.SECP256R1):
        return key
    raise Refused(
        f"{path.name} is not an unencrypted RSA or P-256 private key in PEM form. "
        "Give such a key, or make one with --new-key."
    )


def sign_folder(folder: Path, key: SigningKey, output: Path) -> str:
    """Returns the name by which `key` may be pinned."""
    with tempfile.TemporaryFile() as zipped:
        with zipfile.ZipFile(zipped, "w", zipfile.ZIP_DEFLATED) as archive:
            for path in sorted(folder.rglob("*")):
                if path.is_file():
                    archive.write(path, path.relative_to(folder))
        with replacing(output) as file:
            return write_crx(zipped, key, file)
