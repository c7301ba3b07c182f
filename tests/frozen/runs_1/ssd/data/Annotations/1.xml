<annotation><filename>1.png</filename><size><width>64</width><height>48</height></size>
<object><name>cup</name><bndbox><xmin>11</xmin><ymin>8</ymin><xmax>29</xmax><ymax>29</ymax></bndbox></object>
<object><name>plate</name><bndbox><xmin>18</xmin><ymin>16</ymin><xmax>37</xmax><ymax>27</ymax></bndbox></object>
</annotation>
