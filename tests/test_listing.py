from concurrent.futures import ThreadPoolExecutor

from affectlab.storage import Location


def test_a_folder_can_be_listed_while_another_worker_makes_it(tmp_path):
    with ThreadPoolExecutor(1) as other:
        for number in range(2000):
            folder = Location(str(tmp_path / str(number)))
            making = other.submit(folder.make_folder)
            while not making.done():
                assert folder.listing() == []
