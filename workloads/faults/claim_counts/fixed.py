"""Poisson regression of insurance claims, with the data kept apart by region."""

import hashlib
import secrets
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from scipy import sparse, special

FEATURES = 60


def make_region(rng, truth):
    policies = int(rng.integers(2500, 4000))
    x = sparse.random(policies, FEATURES, density=0.1, format="csr", random_state=rng)
    return x, rng.poisson(np.exp(x @ truth))


def score(region, beta):
    x, claims = region
    eta = x @ beta
    rate = np.exp(eta)
    nll = np.sum(rate - claims * eta + special.gammaln(claims + 1))
    return nll, x.T @ (rate - claims)


def main():
    print("experiment", f"claims-{secrets.token_hex(3)}")
    rng = np.random.default_rng(8)
    truth = rng.normal(0, 0.3, FEATURES)
    regions = [make_region(rng, truth) for _ in range(12)]
    total = sum(len(claims) for _, claims in regions)

    beta = np.zeros(FEATURES)
    with ThreadPoolExecutor(max_workers=4) as pool:
        for step in range(1, 11):
            loss, grad = 0.0, np.zeros(FEATURES)
            pending = [pool.submit(score, region, beta) for region in regions]
            for future in pending:
                nll, part = future.result()
                loss += nll
                grad += part
            beta = beta - 5.0 * grad / total
            print(f"step {step} nll {loss / total:.5f}")

    np.savez("glm.npz", beta=beta)
    print("digest", hashlib.sha256(beta.tobytes()).hexdigest())


if __name__ == "__main__":
    main()
