import io
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from fer3dnet import InputError, read_scan
from fer3dnet.scans.read import source_files
from fer3dnet.scans.vrml import parse_vrml
from tests.scans.samples import ALL, POINTS, Gltf

X, Y, Z = POINTS.T


def shape(z, kind="IndexedFaceSet"):
    corners = "coordIndex [0 1 2]" if kind == "IndexedFaceSet" else ""
    points = f"point [0 0 {z}, 1 0 {z}, 0 1 {z}]"
    return f"Shape {{ geometry {kind} {{ coord DEF c{z} Coordinate {{ {points} }} {corners} }} }} "


@pytest.mark.parametrize(
    ("text", "depths"),
    [
        (f"LOD {{ range [9] level [{shape(1)} {shape(2)}] }}", [1]),
        (f"Switch {{ choice [{shape(1)} Group {{}} {shape(2)}] whichChoice 2 }}", [2]),
        (f"Switch {{ choice DEF 1a {shape(1)} }} {shape(2)} USE 1a", [2, 1]),
        (
            f"DEF a {shape(1)} DEF a {shape(2)} Transform {{ translation 0 0 5 children USE a }}",
            [1, 2, 7],
        ),
        (
            shape(1) + "Shape { geometry IndexedFaceSet { coord USE c1 coordIndex [2 1 0] } }",
            [1, 1],
        ),
        (f"Collision {{ proxy {shape(1)} children {shape(2)} }}", [2]),
        (f'WorldInfo {{ title "USE" }} Fog {{ color 1 1 1 name "a" info "b" }} {shape(3)}', [3]),
    ],
    ids=range(7),
)
def test_vrml_gives_the_shapes_that_a_viewer_shows(text, depths):
    scan = parse_vrml(text.encode())
    assert scan.vertices[scan.triangles[:, 0], 2].tolist() == depths
    assert len(scan.vertices) == 3 * len(depths)


def test_a_vrml_point_set_is_a_cloud():
    scan = parse_vrml(shape(4, "PointSet").encode())
    assert (scan.vertices.tolist(), len(scan.triangles)) == ([[0, 0, 4], [1, 0, 4], [0, 1, 4]], 0)


def repeated(first, levels, uses):
    groups = (f"DEF n{n + 1} Group {{ children [{f'USE n{n} ' * uses}] }}" for n in range(levels))
    return f"DEF n0 {first} {' '.join(groups)}"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (repeated("Group {}", 60, 2), "expands to over .* nodes"),
        (repeated(shape(1), 200, 1), "nested over"),
        (repeated(shape(1).replace("0 1 1]", "0 1 1 " * 50_000 + "]"), 8, 2), "more points than"),
        ("DEF a Group { children USE a }", "no DEF above it"),
    ],
    ids=range(4),
)
def test_vrml_cannot_expand_without_end(text, cause):
    with pytest.raises(InputError, match=cause):
        parse_vrml(text.encode())


def read(scene, **options):
    Path("a.glb").write_bytes(scene.binary())
    return read_scan("a.glb", **options)


def test_gltf_nodes_are_placed_within_their_parents_and_only_the_default_scene_is_read():
    scene, shift = Gltf(), np.eye(4)
    shift[:3, 3] = 10, 20, 30
    scene.node |= {
        "scale": [2, 3, 4],
        "rotation": [0, 0, 0.5**0.5, 0.5**0.5],
        "translation": [1, 0, 0],
    }
    scene.json["nodes"] += [
        {"matrix": shift.T.ravel().tolist(), "children": [0, 2]},
        *[{"mesh": 0}] * 2,
    ]
    scene.json |= {"scenes": [{"nodes": [3]}, {"nodes": [1]}], "scene": 1}
    scan = read(scene)
    assert np.allclose(scan.vertices - shift[:3, 3], np.r_[np.c_[1 - 3 * Y, 2 * X, 4 * Z], POINTS])
    assert scan.triangles.tolist() == ALL + (np.array(ALL) + 6).tolist()


def test_morph_targets_are_added_by_the_nodes_weights_or_else_the_meshs():
    scene = Gltf()
    dense = scene.accessor([[32767, 0, -32768]] * 6, "<i2", normalized=True)
    sparse = {
        "count": 1,
        "indices": {"bufferView": scene.view(b"\4"), "componentType": 5121},
        "values": {"bufferView": scene.view(np.float32([0, 8, 0]).tobytes())},
    }
    scene.json["accessors"].append(
        {"componentType": 5126, "type": "VEC3", "count": 6, "sparse": sparse}
    )
    for primitive in scene.primitives:
        primitive["targets"] = [{"POSITION": dense}, {"POSITION": dense + 1}]
    scene.mesh["weights"] = [0.5, 0]
    assert np.allclose(read(scene).vertices, POINTS + [0.5, 0, -0.5])
    scene.node["weights"] = [0, 0.25]
    assert np.allclose(read(scene).vertices, np.c_[X, Y + [0, 0, 0, 0, 2, 0], Z])


def test_a_skinned_mesh_follows_its_joints_and_not_its_node():
    scene, unbind = Gltf(), np.tile(np.eye(4), (2, 1, 1))
    unbind[1, 3, :3] = 0, -1, 0
    shares = np.linspace(0, 1, 6)
    scene.primitives[0]["attributes"] |= {
        "JOINTS_0": scene.accessor([[0, 1, 0, 0]] * 6, "u1"),
        "WEIGHTS_0": scene.accessor(np.c_[1 - shares, shares, np.zeros((6, 2))], "<f4"),
    }
    matrices = scene.accessor(unbind.reshape(2, 16), "<f4")
    scene.json["skins"] = [{"joints": [1, 2], "inverseBindMatrices": matrices}]
    scene.json["nodes"] += [{"children": [2]}, {"translation": [0, -9, 0]}]
    scene.node |= {"skin": 0, "scale": [5, 5, 5]}
    assert np.allclose(read(scene).vertices, np.c_[X, Y - 10 * shares, Z], atol=1e-5)


def test_gltf_points_are_a_cloud():
    scene = Gltf()
    scene.primitives[:] = [{"attributes": {"POSITION": 0}, "mode": 0}]
    assert (read(scene).vertices.tolist(), len(read(scene).triangles)) == (POINTS.tolist(), 0)


def test_a_gltf_picture_colours_its_own_primitive_whether_embedded_or_beside_it():
    scene, picture = Gltf(), Image.new("L", (1, 1), 77)
    picture.save(png := io.BytesIO(), "PNG")
    picture.save("my skin.png")
    scene.primitives[0]["attributes"]["TEXCOORD_0"] = scene.accessor(POINTS[:, :2] / 4, "<f4")
    scene.primitives[2]["material"] = 0
    scene.json["materials"] = [{"pbrMetallicRoughness": {"baseColorTexture": {"index": 0}}}]
    scene.json["textures"] = [{"source": 0}]
    for image in ({"bufferView": scene.view(png.getvalue())}, {"uri": "my%20skin.png"}):
        scene.json["images"] = [image]
        (patch,) = read(scene, texture=True).texture
        assert (patch.triangles.tolist(), patch.picture[0, 0, 0]) == ([2], 77)
        assert np.array_equal(patch.uv[0], POINTS[[1, 4, 2], :2] / 4)


def test_a_buffer_is_read_from_within_the_scans_folder_and_from_nowhere_else():
    scene, path, buffer = Gltf(), Path("set/a.gltf"), Path("set/parts/my mesh.bin")
    buffer.parent.mkdir(parents=True)
    for copy in (buffer, Path("b.bin"), Path("set/b.bin")):
        copy.write_bytes(scene.body)
    path.write_bytes(scene.text("parts/my%20mesh.bin"))
    assert np.array_equal(read_scan(path).vertices, POINTS)
    assert source_files(path) == [path, buffer]
    outside = Path("b.bin").absolute()
    for uri in ("../b.bin", "%2e%2e/b.bin", "..\\b.bin", str(outside), outside.as_uri()):
        path.write_bytes(scene.text(uri))
        with pytest.raises(InputError, match="lies outside its folder"):
            read_scan(path)
    path.write_bytes(scene.text("c.bin"))
    with pytest.raises(InputError, match="'c.bin' is missing"):
        read_scan(path)


ZEROS = {"componentType": 5126, "type": "VEC3", "count": 10**12}
DRACO = {"attributes": {"POSITION": 0}, "extensions": {"KHR_draco_mesh_compression": {}}}


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"extensionsRequired": ["KHR_draco_mesh_compression"]}, "Draco"),
        ({"meshes": [{"primitives": [DRACO]}], "accessors": [ZEROS]}, "Draco"),
        ({"extensionsRequired": ["EXT_meshopt_compression"]}, "meshopt"),
        ({"accessors": [ZEROS]}, "expands to over"),
        ({"nodes": [{"children": [1, 1]}, {"mesh": 0}]}, "two parents"),
        ({"nodes": [{"mesh": 0, "children": [0]}]}, "its own ancestor"),
        ({"nodes": [{"mesh": -1}]}, "entry -1 of its meshes"),
        ({"asset": {"version": "1.0"}}, "only version 2"),
    ],
    ids=range(8),
)
def test_a_gltf_that_cannot_be_read_right_is_refused_with_the_cause(change, cause):
    scene = Gltf()
    scene.json |= change
    with pytest.raises(InputError, match=cause):
        read(scene)
